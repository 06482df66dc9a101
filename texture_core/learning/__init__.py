"""From feature rows to models, honest accuracies and similar images."""
