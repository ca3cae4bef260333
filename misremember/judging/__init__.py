"""Judges. A verdict is valid, or the answer is unscored with a reason; never a zero."""
