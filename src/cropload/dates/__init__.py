"""Where to cut a Medjool date bunch, from a photo or from tape measurements."""
