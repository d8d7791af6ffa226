"""Compiles every kernel, so that tests which run side by side do not each do it."""

import importlib
import pkgutil

import synfid_pipeline
from synfid_pipeline.compiled import compile_all

if __name__ == "__main__":
    for module in pkgutil.walk_packages(synfid_pipeline.__path__, "synfid_pipeline."):
        if not module.name.startswith(("synfid_pipeline.pipeline", "synfid_pipeline.component", "synfid_pipeline.__")):
            importlib.import_module(module.name)
    compile_all()
