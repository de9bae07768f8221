"""The searches in floating point, which rule out most rows and leave the rest as candidates."""
