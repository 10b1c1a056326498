"""Training. The only package that imports PyTorch."""

import os

# The hub's client, which fetches pretrained weights, reads this once on import.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
