"""Overlays, charts and HTML pages."""
