"""Why a rule behaves differently on a synthetic table, found by ablation, and what to do about it.

`findings` picks the gap to explain for each rule. `suspects` looks for faults in the two tables (`sides`), by
statistics that need no rule (`signs`). `lab` then removes each suspected fault, or gives it to both tables
(`experiments`), runs the rule again, and sees how much of the gap is gone. `causes` drives that search, `advice` and
`column_remedies` word the remedies, and `evidence` has the figures for the report's plots.
"""
