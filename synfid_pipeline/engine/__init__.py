"""The rule engine: from the text of rules to the rows on which they alert.

    rule files --language/--> nodes --kernels/--> values at every row --triggers--> alerts
                                    --sql/------> a query that gives the same alerts

Start at `rules.load_rules` and `triggers.run_rules`. `nodes` is the graph that the three folders share.
"""
