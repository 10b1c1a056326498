"""The folder of the web app: its sets of photos, its blocks and its models."""
