"""A look at the recommended table: its columns beside the real ones, its typical entity, and some of its histories.

All of it is shared with the report. So it holds no real row, no value that the real table's schema does not allow, and
no real figure that rests on fewer than ten people.
"""
