"""A table in shards gets the counts and statuses that it gets in memory."""

import logging
import shutil
from collections import namedtuple
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import synfid_pipeline as synfid
from benchmarks.common import Bench
from synfid_pipeline.api.arguments import source_of
from synfid_pipeline.config.method import Method
from synfid_pipeline.evaluation.decision import probes
from synfid_pipeline.evaluation.metrics.scopes import rarest_class, scopes_of
from synfid_pipeline.schema.invariants.checking import tallies
from synfid_pipeline.schema.invariants.discovery import discover
from synfid_pipeline.study.reading import read_real
from synfid_pipeline.study.shards import counting, table
from synfid_pipeline.study.shards.budget import share_to_sample, within_memory
from synfid_pipeline.study.steps.disclosure import disclosure
from tests.study.shards.tables import COLUMNS, MEMORY, RULES, SETTINGS, exact, payments

METHOD = Method(columns=COLUMNS, memory=MEMORY)


@pytest.fixture(scope="module")
def real():
    return payments(200, 1)


def sharded(rows, folder):
    source = source_of(rows, "the table", "time")
    sample = within_memory(source, METHOD, lambda reading: read_real(source, reading))
    return table.shards_of(source, sample, sample, METHOD, folder), sample


@pytest.mark.parametrize("cards", [200, 50], ids=["both large", "one fits, and the other is cut"])
def test_every_count_and_status_equals_the_run_in_memory(real, cards, tmp_path):
    real.to_parquet(tmp_path / "real.parquet")
    payments(cards, 2).to_csv(tmp_path / "synthetic.csv", index=False)
    tables = tmp_path / "real.parquet", tmp_path / "synthetic.csv"
    in_memory = synfid.evaluate(*tables, **SETTINGS).to_dict()
    in_shards = synfid.evaluate(*tables, **SETTINGS, memory=MEMORY).to_dict()

    assert all(in_memory["real"]["scopes"]["all"]["triggered"].values())
    assert "judged in shards" in in_shards["warnings"][0]
    assert not any("shard" in warning for warning in in_memory["warnings"])
    assert exact(in_shards) == exact(in_memory)
    dropped = [[text for text in run["warnings"] if "dropped" in text] for run in (in_shards, in_memory)]
    assert dropped[0] == dropped[1] != []


def test_probes_and_invariants_are_counted_on_all_rows(real, tmp_path):
    whole = read_real(source_of(real, "the table", "time"), METHOD)
    shards, sample = sharded(real, tmp_path)
    assert shards.count > 3 and len(sample) < len(whole) / 2

    rules = probes.as_rules(probes.probes_for(whole)[::4], COLUMNS)
    assert any(rule.spans_entities("card") for rule in rules)
    scopes, rarest = scopes_of(whole), rarest_class(whole)
    counts = counting.counts_of(shards, rules, scopes, rarest)
    np.testing.assert_array_equal(counts, probes.counts_of(whole, rules, scopes, rarest))

    found = discover(whole, ["amount < 200", "distinct(entity, by=merchant) < 5"], [])
    expected = tallies(found, whole)
    assert sum(tally.broken > 0 for tally in expected) >= 2
    np.testing.assert_allclose(counting.tallies_of(shards, sample, found), expected, rtol=1e-12)


def test_a_few_copied_rows_are_found_in_whichever_shard_they_lie(real):
    whole, fresh = (rows.dropna(subset=["card", "time"]) for rows in (real, payments(200, 2)))
    copies = whole.sample(40, random_state=0).assign(card=lambda rows: rows["card"] + 10**6)
    table = pd.concat([fresh.assign(card=fresh["card"] + 10**7), copies])
    in_shards = Bench(whole, COLUMNS, RULES[:1], memory=MEMORY).against(table)

    found = disclosure.get(in_shards)
    assert "The tables were searched in up to" in " ".join(found.cautions)
    assert [finding.kind for finding in found.findings] == ["rows"]
    assert found.near_copies == pytest.approx(len(copies) / len(table), rel=0.25)


def test_a_stopped_run_resumes_from_its_finished_shards(real, tmp_path, monkeypatch, caplog):
    ordered, order = [], table._order

    def stops_at_the_third(shards, typed, totals, number):
        ordered.append(number)
        if ordered == [0, 1, 2]:
            raise KeyboardInterrupt
        order(shards, typed, totals, number)

    monkeypatch.setattr(table, "_order", stops_at_the_third)
    with pytest.raises(KeyboardInterrupt):
        sharded(real, tmp_path)
    with caplog.at_level(logging.INFO, "synfid"):
        shards, _ = sharded(real, tmp_path)

    assert ordered == [0, 1, 2, *range(2, shards.count)]
    assert "Splitting" not in caplog.text and "s left" in caplog.text
    assert shards.rows == len(real.dropna(subset=["card", "time"]))


def test_a_table_that_fits_is_not_sampled(real):
    assert share_to_sample(source_of(real, "the table", "time"), Method(columns=COLUMNS, memory="1GiB")) is None


def test_a_key_with_too_many_rows_is_named(real):
    rules = [{"name": "everywhere", "when": "sum(amount) > 9", "window": "1d", "by": "region"}]
    crowded = payments(700, 1).assign(region="north")
    with pytest.raises(synfid.InputError, match=r"one value of 'region'.*Raise `memory`"):
        synfid.evaluate(crowded, real[:500], **SETTINGS | {"rules": rules}, memory=MEMORY)


def test_an_entity_with_too_many_rows_is_refused_before_any_shard_is_read(real, tmp_path):
    with pytest.raises(synfid.InputError, match="one value of 'card' has too many rows"):
        sharded(real.assign(card=real["card"].mask(real.index % 3 > 0, 7)), tmp_path)
    assert not list(Path(tmp_path).rglob("typed-*"))


def test_too_little_disk_is_said_before_anything_is_written(real, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(1000))
    with pytest.raises(synfid.InputError, match="GiB of disk"):
        sharded(real, tmp_path)
    assert not list(tmp_path.iterdir())


def test_what_needs_the_table_in_memory_is_refused(real):
    with pytest.raises(synfid.InputError, match="rows without ids needs the table in memory"):
        synfid.evaluate(real, real.drop(columns="card"), **SETTINGS, memory=MEMORY)
    with pytest.raises(synfid.InputError, match="with its unit"):
        synfid.evaluate(real, real, **SETTINGS, memory=4)
