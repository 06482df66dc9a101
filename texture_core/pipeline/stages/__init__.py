"""Each file is a stage, which takes a draft of the next snapshot and returns a later one."""
