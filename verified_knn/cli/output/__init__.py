"""From results to CSV, JSON, HTML and SVG files."""
