"""Read a file or a data frame into typed columns."""

from calslope.readers.extract import Extract
from calslope.readers.levels import Levels
from calslope.readers.reading import read_extract, read_frame

__all__ = ["Extract", "Levels", "read_extract", "read_frame"]
