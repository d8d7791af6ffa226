"""Rewrites of the real columns that make a relation hold by construction.

The model draws columns one after another, and keeps relations between them only roughly. So before it is fitted, the
columns are rewritten into ones that are free to vary: a delivery's time into its delay, a total into nothing at all.
After the draw, each rewrite is undone.
"""
