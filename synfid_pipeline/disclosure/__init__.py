"""The searches for real people in a synthetic table, and their verdict."""
