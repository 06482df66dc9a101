"""A model in use with no store and no cluster: reading images, predicting and explaining."""
