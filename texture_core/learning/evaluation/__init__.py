"""Grouped splits, the protocols that use them, and the figures that they give."""
