"""Compiles every kernel, half in each of two processes, so that tests which run side by side do not each do it all."""

import importlib
import pkgutil
from multiprocessing import get_context

import synfid_pipeline
from synfid_pipeline import compiled

PROCESSES = 2


def compile_share(share):
    for module in pkgutil.walk_packages(synfid_pipeline.__path__, "synfid_pipeline."):
        if not module.name.startswith(("synfid_pipeline.pipeline", "synfid_pipeline.component", "synfid_pipeline.__")):
            importlib.import_module(module.name)
    for load in compiled._loaders[share::PROCESSES]:
        load()


if __name__ == "__main__":
    with get_context("spawn").Pool(PROCESSES) as pool:
        pool.map(compile_share, range(PROCESSES))
