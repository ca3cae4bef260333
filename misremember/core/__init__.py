"""The vocabulary and the plumbing that every other package shares."""
