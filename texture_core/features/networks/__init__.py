"""Getting and running pretrained networks. Only this package needs the extra ``networks``."""
