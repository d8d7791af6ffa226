"""Invariants: conditions that the real rows keep, and that chance would have broken for many entities.

`discovery.discover` finds them, `invariant.Invariant` is one, and `facts` has the forms that they take.
docs/invariants.md explains them.
"""
