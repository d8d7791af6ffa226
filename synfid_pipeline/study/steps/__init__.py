"""The steps of an evaluation. Each is declared once, beside its function, and listed in `study.graph`."""
