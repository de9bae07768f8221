from .dataset import Dataset as Dataset
from .options import TableError as TableError
from .read import read_table as read_table
