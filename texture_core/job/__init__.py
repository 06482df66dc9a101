"""The job file: what it may say, how it is read, and the method that it comes to."""
