"""Estimates, contrasts and power. The methods are in docs/statistics.md."""
