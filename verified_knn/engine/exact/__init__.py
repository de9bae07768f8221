"""The arithmetic that orders the candidates without rounding."""
