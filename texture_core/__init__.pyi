from .archive.archive import open_store as open_store
from .errors import TextureError as TextureError
from .inputs.images.reading import read_images as read_images
from .job.loading import load_job as load_job
from .pipeline.run import run as run
from .reports.maps import write_map as write_map
from .transformer import TextureFeatures as TextureFeatures
from .version import __version__ as __version__
