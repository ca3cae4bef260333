"""Trajectory drift: three tiers that follow an input, and what their movement shows."""
