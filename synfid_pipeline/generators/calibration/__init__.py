"""Calibration: from a pool of entities, keep those whose alerts together match the real table's.

It edits no row, and works on any generator's table. `calibrating.py` is the place to start.
"""
