"""`read_csv`. `source` gives a file's text, `records` cuts that up, `layout` finds the delimiter
and the header, and `columns` the dtypes. Read `reader` first."""

from plait.data._csv.layout import Hints
from plait.data._csv.reader import open_csv

__all__ = ["Hints", "open_csv"]
