"""Fits the model to the real table. With `real.py` and the rewrites' finders, it is all that reads real rows.

Start at `histories.py`.
"""
