"""One module per layer, and the one scorer for baselines, controls and verdicts."""
