from .errors import TextureError as TextureError
from .features.transformer import TextureFeatures as TextureFeatures
from .inputs.images.reading import read_images as read_images
from .pipeline.archive import open_store as open_store
from .pipeline.driver import run as run
from .pipeline.job import load_job as load_job
from .version import __version__ as __version__
