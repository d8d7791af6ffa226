"""May a team test its rules on this table? Counts, their noise, and the verdict that follows."""
