"""Fit one of SDV's models on the real table and write a sample, as a synfid command generator."""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sdv.metadata import Metadata
from sdv.sequential import PARSynthesizer
from sdv.single_table import CTGANSynthesizer, GaussianCopulaSynthesizer, TVAESynthesizer

TABLE = "events"
NEURAL = {"ctgan": CTGANSynthesizer, "tvae": TVAESynthesizer, "par": PARSynthesizer}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["gaussian_copula", *NEURAL])
    parser.add_argument("real", type=Path, help="{real_parquet}")
    parser.add_argument("output", type=Path)
    parser.add_argument("seed", type=int)
    parser.add_argument("--entity", default="customer")
    parser.add_argument("--time", default="time")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--levels", type=int, default=100, help="neural models see all rarer categories as 'other'")
    parser.add_argument("--sample", type=int, default=400, help="PAR is fitted on this many entities")
    return parser.parse_args()


def read(options: argparse.Namespace) -> pd.DataFrame:
    rows = pd.read_parquet(options.real)  # As synfid read it: typed, and with an entity and a time on every row.
    for name in rows.select_dtypes("datetimetz"):  # SDV drops zones, and synfid takes times without one as local.
        rows[name] = rows[name].dt.tz_localize(None)
    if options.model in NEURAL:  # They one-hot encode, so thousands of products would take hours.
        for name in rows.select_dtypes(object).columns.drop(options.entity):
            rows[name] = rows[name].where(rows[name].isin(rows[name].value_counts().index[: options.levels]), "other")
    return (
        rows.sort_values([options.entity, options.time])
        if options.model == "par"
        else rows.drop(columns=options.entity)
    )


def describe(rows: pd.DataFrame, options: argparse.Namespace) -> Metadata:
    """Spelt out, as SDV's own detection would take `country` for personal data and invent its values."""
    numeric = [name for name in rows.select_dtypes("number") if rows[name].nunique() > 10]
    kinds = {name: "numerical" if name in numeric else "categorical" for name in rows} | {options.time: "datetime"}
    keys = {}
    if options.model == "par":
        kinds[options.entity], keys = "id", {"sequence_key": options.entity, "sequence_index": options.time}
    table = {"columns": {name: {"sdtype": kind} for name, kind in kinds.items()}, **keys}
    return Metadata.load_from_dict({"tables": {TABLE: table}})


def main() -> None:
    options = arguments()
    options.output = options.output.absolute()
    np.random.seed(options.seed)
    torch.manual_seed(options.seed)
    metadata = describe(rows := read(options), options)
    os.chdir(options.output.parent)  # SDV writes temporary files to the working folder.
    model = (
        NEURAL[options.model](metadata, epochs=options.epochs)
        if options.model in NEURAL
        else GaussianCopulaSynthesizer(metadata)
    )
    if options.model == "par":  # An epoch's time grows with the square of the number of entities.
        entities = np.random.permutation(rows[options.entity].unique())
        rows = rows[rows[options.entity].isin(entities[: options.sample])]
    print(f"Fitting {options.model} on {len(rows):,} rows", flush=True)
    model.fit({TABLE: rows})
    if options.model == "par":
        sample = model.sample_sequences(len(entities))
    else:
        model._set_random_state(options.seed)  # SDV has no public seed, and would sample the same rows for each.
        sample = model.sample(len(rows))
    sample[TABLE].to_parquet(options.output, index=False)


if __name__ == "__main__":
    main()
