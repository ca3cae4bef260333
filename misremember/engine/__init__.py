"""Plays one trial. The engine never learns which protocol made the steps."""
