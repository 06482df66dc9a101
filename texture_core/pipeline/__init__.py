"""Bringing a store up to date. `attempt.py` calls the stages in order.

These words are used throughout:

A *snapshot* is one published state of the store, and the *draft* is the next one while it is being
made. The *base* is the snapshot that the draft started from.

A *partition* is a range of file names, with one table of its files and one of their items. An
*item* is what gets a row of features: an image, a tile or an object.

A *receipt* records what one extraction task wrote. It lets a later run *adopt* that work if this
run stops before it publishes.

A *target* is one thing to predict, such as a column of labels. Its *standing* model is the one that
the base has.
"""
