"""One module per layer, and the one mechanism for baselines, controls and verdicts."""
