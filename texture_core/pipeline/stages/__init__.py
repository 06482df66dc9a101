"""One file a stage. A stage takes a draft of the next snapshot, and returns a later one."""
