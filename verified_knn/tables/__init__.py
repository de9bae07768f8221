"""Tables in files, read and prepared as the commands read and prepare them.

A file goes through four stages: a `Source` has its bytes, a `Sheet` its cells as text, `Cells` the
parsed columns by role, and a `Dataset` the points and labels to fit.
"""

from typing import TYPE_CHECKING

from verified_knn._lazy import lazy_names

if TYPE_CHECKING:
    from verified_knn.tables.dataset import Dataset as Dataset
    from verified_knn.tables.options import TableError as TableError
    from verified_knn.tables.read import read_table as read_table

# Names resolve on first use, so that `check` can read a CSV file without loading NumPy.
_HOMES = {"Dataset": "dataset", "TableError": "options", "read_table": "read"}

__all__ = list(_HOMES)
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
