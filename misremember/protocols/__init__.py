"""Protocols: pure functions from a scenario and its settings to steps."""
