"""The labelling page's server: who may ask, what it answers, and the run that it starts."""
