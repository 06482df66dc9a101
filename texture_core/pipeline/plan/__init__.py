"""What is out of date, in which batches it is done, and what that will cost."""
