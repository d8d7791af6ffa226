"""How often a faultless table may be blamed.

It may be called unfit one time in twenty. By Bonferroni's inequality that holds if the shares below add up to no
more. What they leave covers the error of a finite number of permutations. `benchmarks/decisions.py` checks the total.
"""

RULES = 0.025
"""The chance that any rule is off, in any scope and measure."""
DISCLOSURE = 0.01
"""The chance that any search finds a leak."""
INVARIANTS = 0.005
"""The chance that any invariant is called broken. As much again allows for their being chosen on the real rows."""
CAUTIONS = 0.05
"""The chance of a caution from any layer. Cautions change no verdict, so this is no part of the one in twenty."""
LAYER = 0.05
"""The chance that one layer calls a faultless table degraded, shared equally among its metrics or rules.

It sets the published scores' noise bands, and changes no decision. `benchmarks/calibration.py` checks it.
"""
