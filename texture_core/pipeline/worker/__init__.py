"""What runs in a task. Most of it takes one partition, and returns a small result."""
