"""What the real table's columns are, and who its people are. Whatever must know what is sensitive asks here.

Start at `table.schema_of`.
"""
