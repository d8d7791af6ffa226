"""A codec per kind of column. Fitting one protects the real values; it then turns them into codes, and back."""
