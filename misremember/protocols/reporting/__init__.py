"""The parts from which a protocol builds its own report: words, verdicts and figures.

All of it is plain data. `report` works out the statistics, and draws what a protocol describes.
"""
