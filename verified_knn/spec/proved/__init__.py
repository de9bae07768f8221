"""The checkers of certificates, generated from the Coq that proves them sound."""
