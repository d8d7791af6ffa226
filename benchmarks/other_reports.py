"""Another tool's quality report on two Parquet files. Prints the seconds and the peak GiB.

It runs in that tool's own environment, and so imports nothing of synfid. Imports are not timed.
"""

import json
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd

Report = Callable[[pd.DataFrame, pd.DataFrame], object]
EMBEDDED = 10_000
"""mostlyai-qa advises a limit on the rows that it embeds. Without one it takes over ten minutes."""
CATEGORIES = ["merchant", "payment_method", "failed", "ip", "device", "country", "is_fraud"]


def sdmetrics() -> Report:
    from sdmetrics.reports.single_table import QualityReport

    def report(real: pd.DataFrame, synthetic: pd.DataFrame) -> None:
        kinds = dict.fromkeys(real, "numerical") | dict.fromkeys(CATEGORIES, "categorical") | {"time": "datetime"}
        kinds |= {"ip": "id", "device": "id"}
        metadata = {"columns": {name: {"sdtype": kind} for name, kind in kinds.items()}}
        QualityReport().generate(real, synthetic, metadata, verbose=False)

    return report


def mostlyai() -> Report:
    from mostlyai import qa

    def report(real: pd.DataFrame, synthetic: pd.DataFrame) -> None:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "report.html"
            qa.report(syn_tgt_data=synthetic, trn_tgt_data=real, report_path=path, max_sample_size_embeddings=EMBEDDED)

    return report


if __name__ == "__main__":
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    report, start = {"sdmetrics": sdmetrics, "mostlyai": mostlyai}[sys.argv[1]](), time.perf_counter()
    real, synthetic = map(pd.read_parquet, sys.argv[2:])
    report(real[synthetic.columns], synthetic)
    print("\n" + json.dumps([time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20]))
