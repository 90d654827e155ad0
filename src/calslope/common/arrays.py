"""Names for the array types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]
type IntArray = NDArray[np.signedinteger[Any]]
type BoolArray = NDArray[np.bool_]
# Named one-dimensional arrays of any lengths: a stage's output, in memory or as Parquet.
type ArrayDict = dict[str, NDArray[Any]]
