"""From counts to yield, with intervals."""
