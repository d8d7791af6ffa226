"""What a project keeps of its past: summaries, handovers, private fits, failures and materializations."""
