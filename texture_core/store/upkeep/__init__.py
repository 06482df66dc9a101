"""Looking after a store: `verify` and `gc`."""
