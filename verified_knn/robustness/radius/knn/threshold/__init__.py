"""A compiled search for the L2 radius of Euclidean K-NN: docs/explanation/large-k.md."""
