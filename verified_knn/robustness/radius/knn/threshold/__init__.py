"""A compiled search for the L2 and L∞ radius of Euclidean K-NN: docs/explanation/large-k.md."""
