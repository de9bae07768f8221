"""Radii of Euclidean k-NN with uniform weights, whose answer is constant on polyhedra."""
