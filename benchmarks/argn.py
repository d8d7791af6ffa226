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
from mostlyai.engine.domain import DifferentialPrivacyConfig
from opacus.accountants.utils import get_noise_multiplier

TRAINING_MINUTES = 3
DELTA, FOR_VALUES = 1e-6, 0.5
"""This share of epsilon bounds the columns' values and the histories' length. With a fifth, all may get one row."""
PRIVATE_EPOCHS, PRIVATE_BATCH = 5, 64
TRAINED_ON = 0.8
"""The engine validates on the other people."""


def private_training(epsilon: float, people: int) -> dict:
    """The arguments of `engine.train` with which the budget lasts for `PRIVATE_EPOCHS`.

    The engine's own noise is the same at any epsilon, and can overspend a small one before its first check.
    """
    steps_per_epoch = max(int(TRAINED_ON * people) // PRIVATE_BATCH, 1)
    for_training = (1 - FOR_VALUES) * epsilon
    steps = steps_per_epoch * PRIVATE_EPOCHS
    # Half of delta is the training's.
    noise = get_noise_multiplier(
        target_epsilon=for_training, target_delta=DELTA / 2, sample_rate=1 / steps_per_epoch, steps=steps
    )
    privacy = {"max_epsilon": epsilon, "value_protection_epsilon": FOR_VALUES * epsilon, "delta": DELTA}
    return {
        "differential_privacy": DifferentialPrivacyConfig(**privacy, noise_multiplier=noise),
        "max_epochs": PRIVATE_EPOCHS,
        "batch_size": PRIVATE_BATCH,
    }


def main(real: Path, output: Path, entity: str, time_column: str, epsilon: str | None = None) -> None:
    rows = pd.read_parquet(real).sort_values([entity, time_column], kind="stable")
    training = private_training(float(epsilon), rows[entity].nunique()) if epsilon else {}
    start = time.process_time()
    engine.set_random_state(0)
    with tempfile.TemporaryDirectory() as workspace:
        relative_times = {time_column: "TABULAR_DATETIME_RELATIVE"}
        engine.split(rows, tgt_context_key=entity, tgt_encoding_types=relative_times, workspace_dir=workspace)
        engine.analyze(differential_privacy=training.get("differential_privacy"), workspace_dir=workspace)
        engine.encode(workspace_dir=workspace)
        engine.train(max_training_time=TRAINING_MINUTES, workspace_dir=workspace, **training)
        engine.generate(sample_size=rows[entity].nunique(), workspace_dir=workspace)
        made = pd.read_parquet(Path(workspace) / "SyntheticData")
    # The engine reuses the real ids as keys, which says nothing of its model.
    made[entity] = [f"argn_{number}" for number in made[entity].factorize()[0]]
    made.to_parquet(output)
    print(json.dumps(time.process_time() - start))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
