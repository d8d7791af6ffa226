"""What `fit` means, on random tables and rule books, against an oracle that shares no code with the product."""

import numpy as np
import pandas as pd
import pytest

from synfid_pipeline import evaluate

COLUMNS = {"entity": "e", "time": "t", "label": "y"}
SEEDS = range(12)


def random_table(random, entities, distortion):
    """A few entities hold many rows. Each has a level of `x`, and the label leans on `x`."""
    entity = np.repeat(np.arange(entities), np.minimum(random.zipf(2, entities), 25))
    x = distortion * random.lognormal(random.normal(0, 0.5, entities)[entity])
    label = random.random(len(entity)) < np.where(x > 2, 0.4, 0.1)
    segment = random.choice(["a", "b"], len(entity), p=[0.9, 0.1])
    return pd.DataFrame({"e": entity, "t": np.arange(len(entity)), "x": x.round(2), "y": label * 1, "s": segment})


def random_case(seed):
    random = np.random.default_rng(seed)
    real = random_table(random, random.choice([300, 1500, 4000]), 1)
    synthetic = random_table(random, random.choice([300, 1500, 4000]), random.choice([1, 1, 1.1, 1.3]))
    kinds = random.choice(["x >", "x <", "sum(x) >", "count() >="], 6)
    book = {
        f"r{i}": (kind, random.choice([0.3, 1, 2, 3, 6, 40]), random.choice([0.1, 0.2, 0.4]))
        for i, kind in enumerate(kinds)
    }
    return real, synthetic, book


def result(real, synthetic, book):
    rules = [
        {"name": name, "when": f"{kind} {at}", "tolerance": float(most)} for name, (kind, at, most) in book.items()
    ]
    options = {"columns": COLUMNS, "rules": rules, "segments": "s", "layers": [], "probes": False}
    return evaluate(real, synthetic, **options).to_dict()["results"][0]


def alerting(table, kind, threshold):
    if kind == "sum(x) >":
        return table.groupby("e")["x"].cumsum().round(6) > threshold
    if kind == "count() >=":
        return table.groupby("e").cumcount() + 1 >= threshold
    return table["x"] > threshold if kind == "x >" else table["x"] < threshold


def oracle(table, kind, threshold):
    """By scope and measure: the figure, the entities in its numerator, and the alerts that it rests on."""
    alert, figures = alerting(table, kind, threshold), {}
    scopes = {"all": table["t"] >= 0, "0": table["y"] == 0, "1": table["y"] == 1}
    for scope, rows in (scopes | {f"s={value}": table["s"] == value for value in "ab"}).items():
        members, alerts, positives = set(table["e"][rows]), table["e"][rows & alert], rows & (table["y"] == 1)
        flagged, caught = members & set(table["e"][alert]), table["e"][alert & positives]
        for measure, (above, below, entities, support) in {
            "entity_share": (len(flagged), len(members), flagged, alerts),
            "alerts_per_1000_rows": (1000 * len(alerts), rows.sum(), alerts, alerts),
            "alerts_per_entity": (len(alerts), len(members), alerts, alerts),
            "precision": (len(caught), len(alerts), caught, caught),
            "catch_rate": (len(caught), positives.sum(), caught, caught),
        }.items():
            figures[scope, measure] = above / below if below else np.nan, len(set(entities)), len(support)
    return pd.DataFrame(figures, index=["figure", "entities", "alerts"]).T


def compared(real, synthetic, kind, threshold, tolerance):
    """By scope and measure: the gap, and whether it is solid, within tolerance and far apart."""
    one, other = oracle(real, kind, threshold), oracle(synthetic, kind, threshold)
    far_apart = ((one.figure > 2.000001 * other.figure) & (one.alerts >= 20)) | (
        (other.figure > 2.000001 * one.figure) & (other.alerts >= 20)
    )
    within = (other.figure - one.figure).abs() <= 1.000001 * tolerance * one.figure
    gap = other.figure / one.figure - 1
    return pd.DataFrame({"gap": gap, "solid": one.entities >= 20, "within": within, "far_apart": far_apart})


def agrees(measures):
    beyond = measures.solid & ~measures.within
    return bool(measures.solid["all", "entity_share"] and not beyond.any() and not measures.far_apart.any())


@pytest.fixture(scope="module")
def cases():
    return [(*case, result(*case)) for case in map(random_case, SEEDS)]


def test_a_rule_that_is_not_off_is_fit_exactly_if_its_solid_measures_are_within_tolerance(cases):
    seen = set()
    for real, synthetic, book, scorecard in cases:
        decision, any_far_apart = scorecard["decision"], False
        for name, rule in book.items():
            measures, status = compared(real, synthetic, *rule), decision["rules"][name]
            assert status == "off" or (status == "fit") == agrees(measures)
            if status == "unchecked":
                assert (decision["unchecked"][name] == "too_rare") != measures.solid["all", "entity_share"]
            for (scope, measure), expected in measures.iterrows():
                given = scorecard["scopes"][scope]["rules"][name]["measures"][measure]
                assert given["solid"] == expected.solid
                if expected.solid:
                    assert given["within_tolerance"] == expected.within
                    assert given["gap"] == pytest.approx(expected.gap)
            any_far_apart |= measures.far_apart["all"][["alerts_per_1000_rows", "alerts_per_entity"]].any()
            seen.add(decision["unchecked"].get(name, status))

        statuses = list(decision["rules"].values())
        approved = statuses.count("fit") >= 3 and not any_far_apart
        assert decision["verdict"] == ("unfit" if "off" in statuses else "fit" if approved else "undetermined")
    assert seen == {"fit", "off", "too_rare", "beyond_tolerance"}
    assert {case[-1]["decision"]["verdict"] for case in cases} == {"fit", "unfit", "undetermined"}


def test_adding_rules_makes_no_rule_fit_that_was_beyond_its_tolerance(cases):
    beyond = 0
    for real, synthetic, book, scorecard in cases:
        name = next((name for name, status in scorecard["decision"]["rules"].items() if status != "off"), "r0")
        alone = result(real, synthetic, {name: book[name]})["scopes"]
        measures = [measure for scope in alone.values() for measure in scope["rules"][name]["measures"].values()]
        if any(measure["solid"] and not measure["within_tolerance"] for measure in measures):
            assert scorecard["decision"]["rules"][name] != "fit"
            beyond += 1
    assert beyond >= 3


def test_a_rule_agrees_throughout_its_threshold_range(cases):
    wide = 0
    for real, synthetic, book, scorecard in cases[:6]:
        for name, (kind, current, tolerance) in book.items():
            low, high = (scorecard["threshold_ranges"][name][end] for end in ("low", "high"))
            assert (low is not None) == (scorecard["decision"]["rules"][name] == "fit")
            if low is not None:
                assert low <= current <= high
                for threshold in {low, float(f"{(low + high) / 2:.3g}"), high}:
                    assert agrees(compared(real, synthetic, kind, threshold, tolerance)), (name, threshold)
                wide += low < current < high
    assert wide >= 3
