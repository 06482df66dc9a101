"""From feature rows to models, honest accuracies and similar images.

These words are used throughout:

A *block* is a run of feature columns that is scaled and weighted as one, usually a family.

A *linked set* is the rows that share an image, pixels, a patient or a group, directly or through
other rows. No split ever parts one.

A *held-out* score comes from a model that saw neither the row nor any row linked to it.

A *pose* is one of the eight ways to turn an image by quarters, with or without inverting it.
"""
