"""Radii of nearest-neighbour classifiers."""
