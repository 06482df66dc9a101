"""The labelling page: a collection, a quick model of its labels, and the file that keeps them."""
