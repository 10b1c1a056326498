"""A whole block: its settings, layout, filmed passes, forecast, thinning plan and report."""
