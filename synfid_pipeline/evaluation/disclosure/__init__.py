"""The searches for real people in a synthetic table, and their verdict.

The searches were tuned on the simulator and the retail orders. `benchmarks/disclosure.py` checks what they
catch, their false alarms and their cost.
"""
