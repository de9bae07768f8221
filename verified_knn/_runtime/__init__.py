"""Plumbing that the numerical layers share: the compiler, vectors, memory and argument checks."""
