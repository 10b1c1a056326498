"""From a frame to its fruit."""
