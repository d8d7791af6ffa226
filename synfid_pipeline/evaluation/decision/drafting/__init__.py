"""Writes rules that suit a real table, for the probes and for calibration.

A *form* is a rule with blanks, such as `count(window={short}) > X when amount > {large}`. `vocabulary` says what may
fill each blank on this table. `drafts` fills them, and then finds thresholds for `X`.
"""
