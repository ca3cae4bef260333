"""Derives a run again from its own files, and says where they disagree. It only reads."""
