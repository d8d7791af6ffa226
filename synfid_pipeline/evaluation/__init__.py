"""Judges a synthetic table against the real one: its entities, metrics, disclosure and decision, and the causes."""
