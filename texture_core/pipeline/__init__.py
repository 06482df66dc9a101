"""Bringing a store up to date. `attempt.py` calls the stages in order."""
