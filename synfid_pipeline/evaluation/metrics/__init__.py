"""The published scores: a module for each layer, and one way of scoring them all. `metric.py` has the terms."""
