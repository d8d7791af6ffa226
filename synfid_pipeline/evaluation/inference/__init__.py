"""Could chance have made a difference? Resampling on plain arrays, with no knowledge of tables or rules."""
