"""The record of a run: a manifest, and one hash-chained file for each trial."""
