"""A generator of whole histories: each entity gets a size, and then its rows in turn.

Each part of a row (its time, then each column) is drawn from donors: the real rows that share a leaf of a regression
tree, given the entity's history so far. This is sequential CART synthesis (Reiter, 2005), carried along time.
The model never sees a rule. docs/histories.md explains it.

To read the code, start at `fitting.py` and `drawing.py`.
"""
