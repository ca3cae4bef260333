"""From a miss to a bug: its shortest conversation, the file that repeats it, and its diagnosis."""
