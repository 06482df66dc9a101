"""Names for the arrays that pass between features and kernels."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float32]
Doubles: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]

# Kernels read these as they are; anything else is converted to the last.
PIXEL_TYPES = ("uint8", "uint16", "int16", "float32", "float64")
