"""Tables that do not fit in `memory`, worked on shard by shard.

Such a table is read twice. A *sample* of its entities stands in for it wherever a step needs a table in memory, and
its *shards* on disk, each with whole entities, give exact counts. `steps/whole.py` puts those into an evaluation.
"""
