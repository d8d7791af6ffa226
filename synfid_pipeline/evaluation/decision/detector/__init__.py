"""The detector: classifiers that try to tell a table's histories, and its rows, from real ones.

Start at `detecting.detect`.
"""
