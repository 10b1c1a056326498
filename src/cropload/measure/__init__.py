"""Frame and Detections -> sizes, colour, bunch measures, photo quality and summaries."""
