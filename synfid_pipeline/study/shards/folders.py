"""Where shards are kept: in the store, so that a killed run resumes, or else in a temporary folder."""

from pathlib import Path

from ...store.cache import Cache
from ...store.entries import SHARDS, Store
from ...tables.sources.files import Scratch


def folder_for(cache: Cache, key: str) -> Path:
    """The folder for the shards of the result with this key. `synfid clean` removes it once no input leads there."""
    if isinstance(cache.store, Store):
        return cache.store.subfolder(SHARDS).absolute() / key
    return cache.once("the shards' folder", Scratch).folder / key
