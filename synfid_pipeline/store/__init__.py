"""Results on disk, under the hash of what they were computed from. Start at `cache.py`."""
