"""Matching detections to labels, and scores."""
