"""Exact k-nearest neighbours, tested against a classifier proved correct in Coq."""

import lazy_loader

__version__ = "0.2.0"

# The names in `__init__.pyi` are imported on first use, so that the mirror and the checkers load
# neither numba nor scikit-learn, and the checkers load none of the code that they judge.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
