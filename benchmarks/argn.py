"""Fits TabularARGN on a Parquet file of histories and writes a sample. Prints the processor seconds.

It runs in an environment of its own, with `mostlyai-engine`, and so imports nothing of synfid. Imports are not timed.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from mostlyai import engine

TRAINING_MINUTES = 3


def main(real: Path, output: Path, entity: str, time_column: str, epsilon: str | None = None) -> None:
    """With `epsilon`, a fifth of it protects the values and the rest the training."""
    privacy = None
    if epsilon:
        privacy = {"max_epsilon": 0.8 * float(epsilon), "value_protection_epsilon": 0.2 * float(epsilon), "delta": 1e-6}
    rows = pd.read_parquet(real).sort_values([entity, time_column], kind="stable")
    start = time.process_time()
    engine.set_random_state(0)
    with tempfile.TemporaryDirectory() as workspace:
        relative_times = {time_column: "TABULAR_DATETIME_RELATIVE"}
        engine.split(rows, tgt_context_key=entity, tgt_encoding_types=relative_times, workspace_dir=workspace)
        engine.analyze(differential_privacy=privacy, workspace_dir=workspace)
        engine.encode(workspace_dir=workspace)
        engine.train(max_training_time=TRAINING_MINUTES, differential_privacy=privacy, workspace_dir=workspace)
        engine.generate(sample_size=rows[entity].nunique(), workspace_dir=workspace)
        made = pd.read_parquet(Path(workspace) / "SyntheticData")
    # The engine reuses the real ids as keys, which says nothing of its model.
    made[entity] = [f"argn_{number}" for number in made[entity].factorize()[0]]
    made.to_parquet(output)
    print(json.dumps(time.process_time() - start))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
