"""Calibration: from a pool of entities, keep those whose totals together match the real table's.

    real table -> fitting.fit_targets -> Targets -> calibrating.calibrate(pool) -> the entities to keep

Only the first half sees the real table. The second edits no row, and works on any generator's table.
"""
