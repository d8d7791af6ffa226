"""Each way in which a table can be unfit, and the ways in which it must not be called so."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from benchmarks import faults
from benchmarks.common import Bench
from synfid_pipeline import InputError, evaluate
from synfid_pipeline.generators.simulator import ROLES, simulate
from synfid_pipeline.results.disclosure import Disclosure
from synfid_pipeline.study.steps.decision import decided
from synfid_pipeline.study.steps.disclosure import disclosure
from tests.support import COLUMNS, RULES, RULES_ALONE, cards

SHARED_DEVICE = {"name": "device_of_two", "by": ["device"], "window": "30d", "when": "distinct(entity) > 1"}
PLAIN = {"entity": "e", "time": "t"}
ANY = {"name": "r", "when": "x > 0"}


@cache
def draw(seed, count=1500):
    return simulate(count, seed, largest=40)


@cache
def bench():
    return Bench(draw(0), ROLES, ["standard", SHARED_DEVICE], **RULES_ALONE)


def judged(*tables, on=None):
    on = on or bench()
    return decided(on.real, [on.against(table).partition for table in tables])[0]


def flagged(entities, alerting):
    return pd.DataFrame({"e": range(entities), "t": 0, "x": np.arange(entities) < alerting})


def result(real, synthetic, **options):
    options = {"columns": PLAIN, "rules": ANY, "layers": [], "probes": False} | options
    return evaluate(real, synthetic, **options).to_dict()["results"][0]


def test_the_five_measures_on_paper():
    real = pd.DataFrame({"e": list("aaabbc"), "t": range(6), "x": [1, 1, 0, 0, 1, 0], "y": [1, 0, 1, 0, 0, 0]})
    scopes = result(real, real.assign(x=[1, 0, 0, 0, 0, 0]), columns=PLAIN | {"label": "y"})["scopes"]
    found = {name: (own["real"], own["synthetic"]) for name, own in scopes["all"]["rules"]["r"]["measures"].items()}
    assert found == {
        "entity_share": pytest.approx((2 / 3, 1 / 3)),
        "alerts_per_1000_rows": pytest.approx((500, 1000 / 6)),
        "alerts_per_entity": pytest.approx((1, 1 / 3)),
        "precision": pytest.approx((1 / 3, 1)),
        "catch_rate": (0.5, 0.5),
    }
    assert scopes["0"]["rules"]["r"]["measures"]["alerts_per_1000_rows"]["real"] == 500


@pytest.mark.parametrize(
    ("real", "synthetic", "status", "verdict"),
    [
        ((20_000, 10_000), (20_000, 11_500), "fit", "fit"),  # Beyond the noise, within the tolerance.
        ((300, 30), (300, 36), "fit", "fit"),  # Exactly at the tolerance.
        ((300, 30), (300, 37), "unchecked", "undetermined"),  # Beyond the tolerance, within the noise.
        ((300, 20), (300, 20), "fit", "fit"),
        ((300, 19), (300, 19), "unchecked", "undetermined"),
        ((3000, 300), (3000, 450), "off", "unfit"),
        ((3000, 300), (3000, 0), "off", "unfit"),
        ((3000, 0), (3000, 100), "off", "unfit"),
        ((3000, 2), (3000, 2), "unchecked", "undetermined"),
        ((3000, 300), (5, 1), "unchecked", "undetermined"),
    ],
)
def test_a_rule_is_off_only_beyond_both_noise_and_tolerance(real, synthetic, status, verdict):
    decision = result(flagged(*real), flagged(*synthetic))["decision"]
    assert (decision["rules"], decision["verdict"]) == ({"r": status}, verdict)


def test_a_rules_own_tolerance_stands_above_the_projects():
    rules = [ANY, {"name": "strict", "when": "x > 0", "tolerance": 0.05}]
    tables = flagged(20_000, 10_000), flagged(20_000, 13_000)
    assert result(*tables, rules=rules, tolerance=0.5)["decision"]["rules"] == {"r": "fit", "strict": "off"}


def test_the_band_is_passed_about_one_time_in_twenty():
    """A few entities hold most alerts, and there is no tolerance to hide behind."""
    random, rules = np.random.default_rng(0), [{"name": f"r{i}", "when": f"x > {i}"} for i in range(3)]

    def table():
        entities = np.repeat(np.arange(300), np.minimum(random.zipf(2, 300), 200))
        return pd.DataFrame({"e": entities, "t": 0, "x": random.exponential(size=300)[entities]})

    settings = {"tolerance": 0, **RULES_ALONE}
    unfit = [judged(table(), on=Bench(table(), PLAIN, rules, **settings)).verdict == "unfit" for _ in range(100)]
    assert 1 <= sum(unfit) <= 10


@pytest.mark.parametrize(
    ("fault", "measure"),
    [
        (faults.permuted_labels, "precision"),
        (faults.histories_ended_early, "alerts_per_entity"),
        (faults.independent_columns, "entity_share"),
        (faults.tripled_amounts, "alerts_per_1000_rows"),
    ],
)
def test_a_fault_makes_a_table_unfit_in_the_measure_that_notices_it(fault, measure):
    decision = judged(fault(draw(1), draw(0), np.random.default_rng(0)))
    assert decision.verdict == "unfit"
    assert measure in {reason.measure for reason in decision.reasons}
    of_rules = [reason for reason in decision.reasons if reason.kind == "rule"]
    assert all(abs(own.real - (own.synthetic or 0)) > max(own.band, 0.2 * own.real) for own in of_rules)


@pytest.mark.parametrize("count", [900, 3000])
def test_a_rule_across_entities_is_judged_at_any_size(count):
    fresh = draw(2, count)
    private = fresh.assign(device=fresh["device"].astype(str) + "/" + fresh["card"].astype(str))
    assert judged(fresh).rules["device_of_two"] == "fit"
    assert judged(private).named("off") == ["device_of_two"]


@pytest.mark.parametrize(
    ("real", "synthetic", "within", "across"),
    [(400, 330, "off", "unchecked"), (400, 220, "off", "off"), (18, 0, "off", "off")],
)
def test_entities_that_alert_together_get_a_wider_band_that_hides_no_dead_rule(real, synthetic, within, across):
    tables = [flagged(2000, count).assign(d=lambda rows: rows["e"] // 2) for count in (real, synthetic)]
    rules = [ANY, {"name": "pair", "by": ["d"], "window": "1d", "when": "x > 0 and distinct(entity) > 1"}]
    assert result(*tables, rules=rules, tolerance=0.1)["decision"]["rules"] == {"r": within, "pair": across}


def test_seeds_pool_their_evidence_and_a_repeated_table_adds_none():
    on = Bench(flagged(20_000, 2000), PLAIN, ANY, **RULES_ALONE)
    seeds = [flagged(400, count) for count in (50, 44, 57, 49, 58, 43, 56, 55)]
    assert {judged(table, on=on).verdict for table in seeds[:2]} == {"fit", "undetermined"}
    assert judged(*seeds, on=on).verdict == "unfit"
    assert judged(*[seeds[3]] * 8, on=on).verdict == "undetermined"


def test_one_broken_seed_is_not_averaged_away():
    on = Bench(flagged(5000, 1000), PLAIN, ANY, **RULES_ALONE)
    decision = judged(*[flagged(5000, 1000)] * 9, flagged(5000, 100), on=on)
    assert (decision.verdict, decision.reasons[0].seed) == ("unfit", 10)


def test_a_fault_in_one_segment_is_found_there_alone():
    real = flagged(8000, 2000).assign(region=lambda rows: np.where(rows["e"] % 10, "FR", "DE"))
    broken = real.assign(x=real["x"] & (real["region"] == "FR"))
    assert result(real, broken)["decision"]["verdict"] == "fit"
    assert {own["scope"] for own in result(real, broken, segments="region")["decision"]["reasons"]} == {"region=DE"}


def test_the_queue_of_an_action_counts_a_row_once():
    rules = [
        ANY | {"action": "block"},
        {"name": "s", "when": "e < 20", "action": "block"},
        {"name": "t", "when": "e > 0"},
    ]
    queues = result(flagged(100, 10), flagged(100, 50), rules=rules)["actions"]
    assert queues == {"block": {"rules": ["r", "s"], "real": 0.2, "synthetic": 0.5}}


def test_a_degraded_layer_is_a_caution_and_leaves_the_verdict():
    later = cards(1500, 1).assign(time=lambda rows: rows["time"] + pd.Timedelta(hours=9))
    decision = result(cards(1500), later, columns=COLUMNS, rules=RULES, layers=["time"])["decision"]
    assert decision["verdict"] == "fit"
    assert [own.get("layer", own["kind"]) for own in decision["cautions"]] == ["time", "copying_unchecked"]


def test_real_devices_that_reappear_make_a_table_unfit():
    real, fresh = (draw(seed).assign(card=lambda rows, s=seed: f"{s}-" + rows["card"].astype(str)) for seed in (0, 1))
    fresh = fresh.assign(ip="new " + fresh["ip"].astype(str), device=np.resize(real["device"].to_numpy(), len(fresh)))
    decision = result(real, fresh, columns=ROLES, rules=RULES, layers=["copying"], probes=False)["decision"]
    [finding] = decision["disclosure"]["findings"]
    assert (decision["verdict"], decision["disclosure"]["verdict"], finding["column"]) == ("unfit", "leaks", "device")
    assert [decision["reasons"][0][key] for key in ("kind", "measure", "text")] == [
        "copying",
        "identifiers",
        finding["text"],
    ]


@pytest.mark.parametrize(("layers", "verdict"), [(["copying"], "undetermined"), ([], "fit")])
def test_a_fit_table_must_be_clear_unless_the_search_is_turned_off(layers, verdict, monkeypatch):
    unchecked = Disclosure(verdict="unchecked", findings=[], cautions=[])
    monkeypatch.setattr(disclosure, "compute", lambda work: unchecked)
    decision = result(flagged(300, 30), flagged(300, 30), layers=layers)["decision"]
    assert (decision["rules"], decision["verdict"]) == ({"r": "fit"}, verdict)


def test_a_rare_rule_that_one_entity_floods_keeps_the_table_from_being_fit():
    real = flagged(3000, 300).assign(z=lambda rows: rows["e"] < 6)
    flood = pd.DataFrame({"e": 0, "t": range(1, 123), "x": False, "z": True})
    decision = result(real, pd.concat([real, flood]), rules=[ANY, {"name": "rare", "when": "z > 0"}])["decision"]
    assert (decision["rules"], decision["unchecked"]) == ({"r": "fit", "rare": "unchecked"}, {"rare": "too_rare"})
    assert decision["text"].startswith("Undetermined: rare (21.3 times the alerts per entity; too rare) is far")


@pytest.mark.parametrize(
    ("real", "synthetic", "gap"),
    [
        (50, 53, "6% more entities flagged"),
        (50, 50, "no gap"),
        (30, 20, "33% fewer entities flagged, which is beyond the tolerance, but could be chance"),
        (6, 3, "50% fewer entities flagged, but it flags only 6 of the 20 real entities that a check takes"),
        (0, 0, "no gap, but it flags no real entity, so it cannot be checked"),
        (50, 0, "no entities flagged"),
        (50, 150, "3 times the entities flagged"),
    ],
)
def test_each_status_gives_its_gap_in_words(real, synthetic, gap):
    assert result(flagged(300, real), flagged(300, synthetic))["decision"]["gaps"]["r"]["text"] == gap


@cache
def flooded():
    """A twentieth of the real entities flagged, and 20 times the alerts, as a few entities raise them all."""
    flood = pd.DataFrame({"e": np.arange(7980) % 2, "t": range(1, 7981), "x": True})
    return result(flagged(1000, 400), pd.concat([flagged(1000, 20), flood]))


def test_a_rule_has_its_worst_gap_in_each_direction():
    gap = flooded()["decision"]["gaps"]["r"]
    assert gap["brief"] == "20 times the alerts per entity, and 95% fewer entities flagged"
    assert (gap["above"]["measure"], gap["above"]["gap"]) == ("alerts_per_entity", pytest.approx(19))
    assert (gap["below"]["measure"], gap["below"]["gap"]) == ("entity_share", pytest.approx(-0.95))


def test_no_band_is_wider_than_its_scale():
    assert flooded()["scopes"]["all"]["rules"]["r"]["measures"]["alerts_per_1000_rows"]["band"] == 1000


def test_reasons_come_in_the_order_of_the_rules_gaps():
    real = flagged(3000, 900).assign(z=lambda rows: rows["e"] < 40)
    synthetic = flagged(3000, 1800).assign(z=lambda rows: rows["e"] < 120)
    decision = result(real, synthetic, rules=[ANY, {"name": "tripled", "when": "z > 0"}])["decision"]
    assert [reason["rule"] for reason in decision["reasons"][:2]] == ["tripled", "r"]


def test_an_undetermined_table_names_the_tolerance_that_settles_it():
    tables = flagged(300, 30), flagged(300, 40)
    assert "or a tolerance of 34%, or calibration" in result(*tables)["decision"]["text"]
    assert [result(*tables, tolerance=most)["decision"]["verdict"] for most in (0.33, 0.34)] == ["undetermined", "fit"]
    assert result(*tables, tolerance=0.34)["decision"]["unseen"]["entity_share"] == pytest.approx(1 / 3)


def test_each_rule_that_is_off_has_a_reason_before_any_has_a_second():
    rules = [ANY, {"name": "slightly", "when": "x > 0 or e >= 2000"}]
    reasons = result(flagged(3000, 100), flagged(3000, 700), rules=rules)["decision"]["reasons"]
    assert [reason["rule"] for reason in reasons[:3]] == ["r", "slightly", "r"]


def test_a_real_figure_that_was_cut_says_so():
    tables = [flagged(size, count).assign(d=lambda rows: rows["e"] // 2) for size, count in ((4000, 2000), (2000, 0))]
    rules = [ANY, {"name": "pair", "by": ["d"], "window": "1d", "when": "x > 0 and distinct(entity) > 1"}]
    found = result(*tables, rules=rules)
    cut = {name: rule["measures"]["entity_share"]["cut"] for name, rule in found["scopes"]["all"]["rules"].items()}
    assert cut == {"r": None, "pair": "real"}
    for reason in found["decision"]["reasons"]:
        assert ("the real table was cut" in reason["text"]) == (reason.get("rule") == "pair")


@pytest.mark.parametrize(
    ("gates", "failed"),
    [
        ({"decision": "fit"}, "the decision is unfit: spend"),
        ({"rules": ["spend"]}, "the rule spend is off"),
        ({"rules": ["burst"]}, None),
        ({"classes": {1: {"b_vr": 0.001}}}, "b_vr in the class 1"),
        ({"classes": {1: {"b_vr": 1}}}, None),
    ],
)
def test_gates(gates, failed):
    tripled = cards(1500, 1).assign(amount=lambda rows: rows["amount"] * 3)
    found = result(cards(1500), tripled, columns=COLUMNS, rules=RULES, gates=gates)["failed_gates"]
    assert [own[: len(failed or "")] for own in found] == [failed] * bool(failed)


@pytest.mark.parametrize("gates", [{"rules": ["brust"]}, {"classes": {7: {"dr": 1}}}])
def test_a_gate_that_could_never_fail_is_refused(gates):
    with pytest.raises(InputError, match="gates: "):
        result(cards(), cards(seed=1), columns=COLUMNS, rules=RULES, gates=gates)


def test_several_tables_share_one_real_side_and_a_copier_never_ranks_first():
    tables = {"copy": cards(1500).assign(amount=lambda rows: rows["amount"] + 0.01), "fresh": cards(1500, 1)}
    evaluation = evaluate(cards(1500), tables, columns=COLUMNS, rules=RULES, layers=["copying"], probes=False)
    fresh, copy = evaluation.to_dict()["leaderboard"]
    assert (fresh["generator"], fresh["rank"], fresh["decision"]["verdict"], fresh["copied"]) == ("fresh", 1, "fit", 0)
    assert (copy["rank"], copy["decision"]["reasons"][0]["kind"]) == (2, "copying")
    assert copy["b_vr"] < fresh["b_vr"]
    frame = evaluation.to_frame().set_index(["generator", "scope", "rule"])
    assert len(set(frame.index)) == len(frame) == 2 * 3 * 2
    assert frame.loc[("copy", "all", "burst"), ["decision", "disclosure", "status", "status_gap"]].tolist() == [
        "unfit",
        "leaks",
        "fit",
        "no gap",
    ]
    assert copy["copied"] > 0.9


def test_the_command_exits_1_on_a_failed_gate(synfid, tmp_path):
    for name, table in {"real": cards(1500), "good": cards(1500, 1), "flat": cards(1500, 1).assign(amount=9)}.items():
        table.to_parquet(tmp_path / f"{name}.parquet")
    flags = [
        "--entity",
        "card",
        "--time",
        "time",
        "--amount",
        "amount",
        "--gates",
        "decision=fit",
        "--layers",
        "--json",
    ]
    good, flat = (
        synfid("evaluate", tmp_path / "real.parquet", tmp_path / f"{n}.parquet", *flags) for n in ("good", "flat")
    )
    assert (good.status, flat.status) == (0, 1)
    assert flat.json["results"][0]["failed_gates"]
