"""From nodes to their values at the rows of a table.

`sweeping` cuts the table into blocks of whole groups. `rows` evaluates the nodes that read one row, and `block` those
that read a window of rows. Both look up `functions`, which calls the compiled loops in the other modules.

In arrays of floats NaN is null, and a condition is 1, 0 or null. In arrays of codes or positions, -1 is null.
"""
