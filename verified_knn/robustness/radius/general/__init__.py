"""Radii of k-NN under the other metrics and under distance weights."""
