from . import cooccurrence as cooccurrence
from . import edge_points as edge_points
from . import intensity as intensity
from . import lbp as lbp
from . import resample as resample
from . import shape as shape
from . import tiles as tiles
