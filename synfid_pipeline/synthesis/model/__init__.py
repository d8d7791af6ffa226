"""What a fitted model holds, and the samplers that draw from it. Nothing here can reach the real table.

A history is drawn in three stages, each from conditional models (`trees.py`) that see the stages before it:

1. `outlines.py`: the entity's size and lifetime, and its recurring series (`series.py`);
2. `timeline.py`: each row's time and class, on the table's `clock.py`;
3. `sampler.py`: each row's columns, given the history's `state.py`, in a `world.py` that all entities share.
"""
