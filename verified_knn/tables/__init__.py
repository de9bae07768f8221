"""Tables in files, read and prepared as the commands read and prepare them.

A file goes through four stages: a `Source` has its bytes, a `Sheet` its cells as text, `Cells` the
parsed columns by role, and a `Dataset` the points and labels to fit.
"""

import lazy_loader

# The names in `__init__.pyi` are imported on first use, so that `check` can read a CSV file
# without loading NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
