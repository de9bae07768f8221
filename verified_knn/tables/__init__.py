"""Tables in files, read and prepared as the commands read and prepare them."""

import lazy_loader

# The names in `__init__.pyi` are imported on first use, so that `check` can read a CSV file
# without loading NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
