"""From a run folder to rows, and from rows to the files that people read."""
