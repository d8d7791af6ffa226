"""May a team test its rules on this table?

`counts` gives the measures, `agreement` holds them against the tolerance, and `comparison` finds their noise. From
those follow each rule's status in `statuses`, and the table's in `verdict`. `thresholds` and `probes` look beyond
today's rule book.
"""
