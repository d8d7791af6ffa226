"""Where a table's entities come from, and what that means for comparing it with the real one."""
