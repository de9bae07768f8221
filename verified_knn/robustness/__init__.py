"""How far a prediction is from flipping, and how to make that farther."""

import lazy_loader

# The names in `__init__.pyi` are imported on first use, so that the bounds and the radii load no
# attack or defense.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
