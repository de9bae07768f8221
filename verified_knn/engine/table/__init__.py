"""The caller's numbers, read once and without rounding."""
