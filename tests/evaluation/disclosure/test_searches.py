import numpy as np
import pandas as pd
import pytest

from benchmarks import disguises, faults
from synfid_pipeline.api.arguments import source_of
from synfid_pipeline.config.reading import Reading
from synfid_pipeline.evaluation.disclosure.chance import excess
from synfid_pipeline.evaluation.disclosure.seeds import pooled
from synfid_pipeline.evaluation.disclosure.sentences import statement
from synfid_pipeline.evaluation.disclosure.verdict import search
from synfid_pipeline.results.disclosure import Disclosure, Finding
from synfid_pipeline.study.reading import read_real, read_synthetic
from tests.support import COLUMNS, RETAIL, cards, needs_shared, retail_config


def renumbered(rows, first=10**6):
    return rows.assign(card=rows["card"] + first)


REAL, FRESH = cards(400), renumbered(cards(400, 1))


def searched(synthetic, real=REAL, holdout=None, roles=COLUMNS):
    reading = Reading(columns=roles)
    known = read_real(source_of(real, "real", None), reading)
    others = [table for table in (synthetic, holdout) if table is not None]
    return search(known, *(read_synthetic(source_of(table, "other", None), known, reading) for table in others))


def kinds(*tables, **options):
    return {finding.kind for finding in searched(*tables, **options).findings}


def planted(disguise, share=1, real=REAL):
    return disguises.planted(disguise, real, FRESH, COLUMNS, share, np.random.default_rng(0))


NOISED = faults.noised_copy(FRESH, REAL, np.random.default_rng(0)).drop(columns="card")
COPIES = {
    "a cent added": REAL.assign(amount=REAL["amount"] + 0.01),
    "noised": NOISED,
    "rounded": REAL.assign(amount=REAL["amount"].round(), time=REAL["time"].dt.floor("h")),
    "float32": REAL.assign(amount=REAL["amount"].astype("float32").astype(float)),
    "new amounts": NOISED.assign(amount=np.random.default_rng(0).permutation(NOISED["amount"])),
    "new merchants": REAL.assign(merchant="shop " + REAL["merchant"].astype(str), amount=REAL["amount"] + 0.01),
    "years later": REAL.assign(time=REAL["time"] + pd.Timedelta(days=1000)),
}


@pytest.mark.parametrize("name", COPIES)
def test_disguised_rows_are_found_without_ids(name):
    result = searched(COPIES[name].drop(columns="card", errors="ignore"))
    assert [finding.kind for finding in result.findings] == ["rows"]
    assert result.copied > 0.9


@pytest.mark.parametrize("disguise", disguises.DISGUISES)
def test_disguised_histories_are_found_among_others(disguise):
    result = searched(planted(disguise, 0.3))
    assert "twins" in {finding.kind for finding in result.findings}
    assert result.twins == pytest.approx(0.3, abs=0.12)


def test_a_handful_of_long_histories_are_found_and_so_are_those_of_a_tiny_table():
    def disguised(rows):
        return renumbered(disguises.noise_and_shifted_times(rows, COLUMNS, np.random.default_rng(0)), 2 * 10**6)

    largest = REAL["card"].value_counts().index
    assert "twins" in kinds(pd.concat([FRESH, disguised(REAL[REAL["card"].isin(largest[:5])])]))
    tiny = REAL[REAL["card"].isin(largest[:12])]
    assert "twins" in kinds(disguised(tiny), tiny)
    assert not kinds(FRESH, tiny)


FEW = REAL.assign(card=REAL["card"] % 3)
DATED = REAL.assign(time=REAL["time"].dt.floor("D"))
PLAIN = REAL.assign(amount=REAL["amount"].round(-2), merchant=REAL["merchant"] % 9)
TINY = REAL.head(40)
MEASURES = [f"measure_{number}" for number in range(60)]


def wide(rows, seed):
    return rows.join(pd.DataFrame(np.random.default_rng(seed).normal(size=(len(rows), 60)), rows.index, MEASURES))


@pytest.mark.parametrize(
    ("real", "copy"),
    [
        (FEW, FEW.assign(amount=FEW["amount"] + 0.01)),
        (DATED, DATED.assign(amount=DATED["amount"] + 0.01)),
        (PLAIN, PLAIN.assign(time=PLAIN["time"] + pd.Timedelta(days=1000), amount=PLAIN["amount"] * 80)),
        (TINY, TINY.assign(amount=TINY["amount"] + 0.01)),
        (wide(REAL[:1000], 0), wide(FRESH[:1000], 1).assign(**wide(REAL[:1000], 0)[MEASURES[-4:]])),
        (wide(REAL[:1000], 0), wide(FRESH[:1000], 1).assign(**wide(REAL[:1000], 0)[MEASURES].round())),
        (REAL.assign(key=np.arange(len(REAL))), NOISED.assign(key=np.arange(len(REAL))[::-1])),
    ],
    ids=[
        "three large entities",
        "dates only",
        "plain, shifted and scaled",
        "forty rows",
        "four of sixty columns",
        "sixty, rounded",
        "with row numbers",
    ],
)
def test_a_copy_of_an_unusual_table_is_found(real, copy):
    assert "rows" in kinds(copy.drop(columns="card", errors="ignore"), real)


def test_a_few_exact_copies_are_found_in_a_large_table():
    real, fresh = cards(4000), renumbered(cards(4000, 1))
    assert len(real) > 40_000
    table = pd.concat([fresh, real[real["is_fraud"] == 0].sample(30, random_state=0)]).drop(columns="card")
    [finding] = searched(table, real).findings
    assert (finding.kind, finding.share) == ("rows", 30 / len(table))


def test_copies_of_a_tiny_class_are_found_and_counted_as_a_share_of_all_rows():
    real = REAL.assign(is_fraud=(np.arange(len(REAL)) % 800 == 0).astype(int))
    rare = real[real["is_fraud"] == 1]
    result = searched(
        pd.concat([FRESH.assign(is_fraud=0), renumbered(rare.assign(amount=rare["amount"] + 0.01))]), real
    )
    assert "100% of the rows of the class '1' are near copies" in result.findings[0].text
    assert result.copied == pytest.approx(len(rare) / (len(rare) + len(FRESH)))


def named(rows):
    return rows.assign(shop="shop " + rows["merchant"].astype(str), row=np.arange(len(rows)))


@pytest.mark.parametrize(
    ("real", "table"),
    [
        (REAL, FRESH),
        (REAL, cards(400, 1)),
        (REAL, FRESH.drop(columns="card")),
        (REAL, faults.independent_columns(REAL, REAL, np.random.default_rng(0))),
        (REAL, FRESH.assign(amount=REAL["amount"].median(), merchant=REAL["merchant"].mode()[0], is_fraud=0)),
        (named(REAL), named(FRESH.assign(merchant=np.resize(REAL["merchant"].unique(), len(FRESH))))),
        (FEW, FRESH),
        (wide(REAL[:1000], 0), wide(FRESH[:1000], 1)),
    ],
    ids=["fresh", "counted from 1", "no ids", "real values in new rows", "collapsed", "implied", "few", "wide"],
)
def test_a_table_that_copies_nothing_is_clear(real, table):
    result = searched(table, real)
    assert (result.verdict, result.copied) == ("clear", 0)


OWNED = {
    "text": lambda card: "c" + (card * 7919).astype(str) + "@example.com",
    "long numbers": lambda card: 4111_0000_0000 + card * 7919,
    "a place": lambda card: np.sin(card) * 90,
}


@pytest.mark.parametrize("name", OWNED)
def test_real_identifiers_are_found_in_a_column_with_no_role_and_not_quoted(name):
    real = REAL.assign(detail=OWNED[name](REAL["card"]))
    assert not kinds(FRESH.assign(detail=OWNED[name](FRESH["card"])), real)
    borrowed = FRESH["card"].where(FRESH["card"] % 10 > 0, FRESH["card"] - 10**6)
    [finding] = searched(FRESH.assign(detail=OWNED[name](borrowed)), real).findings
    assert (finding.kind, finding.column, finding.share) == ("identifiers", "detail", pytest.approx(0.1))
    assert not any(str(value) in finding.text for value in real["detail"].unique())


def test_real_ids_are_found_but_a_counter_that_runs_over_them_is_not():
    real = REAL.assign(card=np.random.default_rng(0).permutation(1000)[REAL["card"]])
    assert kinds(FRESH.assign(card=real["card"].unique()[FRESH["card"] % 400]), real) == {"identifiers"}
    counted = FRESH.assign(card=FRESH["card"] - 10**6)
    assert not kinds(counted[counted["card"] % 7 > 0], real)


def test_payees_that_name_real_entities_are_found_however_many_pay_them():
    def paying(rows, payees):
        return rows.assign(payee=np.random.default_rng(0).choice(payees["card"].unique(), len(rows)))

    real, roles = REAL.assign(card=REAL["card"] * 7919), COLUMNS | {"counterparty": "payee"}
    assert not kinds(paying(FRESH, FRESH), paying(real, real), roles=roles)
    assert [finding.column for finding in searched(paying(FRESH, real), paying(real, real), roles=roles).findings] == [
        "payee"
    ]


def test_membership_shows_only_where_the_table_is_nearer_the_entities_that_were_trained_on():
    holdout = renumbered(cards(400, 2), 2 * 10**6)
    assert searched(FRESH, holdout=holdout).membership_auc == pytest.approx(0.5, abs=0.05)
    assert searched(FRESH, holdout=holdout.assign(time=holdout["time"] + pd.Timedelta(days=365))).verdict == "clear"
    assert "membership" in kinds(NOISED, holdout=holdout)
    assert kinds(renumbered(holdout), holdout=holdout) == {"rows", "twins"}


def test_members_times_show_under_other_peoples_rows():
    holdout, random = renumbered(cards(400, 2), 2 * 10**6), np.random.default_rng(0)
    times = random.choice(REAL["time"], len(FRESH)) + pd.to_timedelta(random.integers(-40, 40, len(FRESH)), "s")
    [finding] = searched(FRESH.assign(time=times), holdout=holdout).findings
    assert (finding.kind, finding.share > 0.7) == ("membership", True)


def test_the_decision_says_which_searches_ran_and_claims_no_other():
    result = searched(FRESH.drop(columns="card"))
    assert (result.named("nothing_found"), result.named("not_run")) == (
        ["rows", "identifiers", "outliers"],
        ["twins", "membership", "audit"],
    )
    said = statement(result)
    assert (said.brief, "holdout" in said.outcome, "holdout" in said.not_searched) == (
        "clear; 3 of 6 searches ran",
        False,
        True,
    )


def test_the_address_of_a_person_with_many_cards_is_found():
    def owned(rows, prefix):
        card = rows["card"] % 10**6
        return rows.assign(
            email=[f"{'p' if n <= 120 else prefix}{n % 10 if n <= 120 else n}@example.com" for n in card]
        )

    [finding] = searched(owned(FRESH, "new"), owned(REAL, "old")).findings
    assert (finding.kind, finding.column) == ("identifiers", "email")


def test_merchants_that_everybody_shares_are_reported_and_are_no_leak_but_other_rare_values_are():
    result, random = searched(FRESH), np.random.default_rng(0)
    assert (result.verdict, result.cautions, "It holds real ids" in statement(result).outcome) == ("clear", [], True)
    result = searched(FRESH.assign(merchant=random.choice(REAL["merchant"], len(FRESH))))
    assert (result.verdict, "kinds: {merchant: category}" in result.cautions[0]) == ("clear", True)
    payees = np.array([f"payee {number}" for number in random.integers(10**9, size=10**5)])
    real = REAL.assign(payee=payees[random.zipf(1.3, len(REAL)) % len(payees)])
    assert not kinds(FRESH.assign(payee=payees[random.zipf(1.3, len(FRESH)) % len(payees)]), real)
    [finding] = searched(FRESH.assign(payee=random.choice(real["payee"], len(FRESH))), real).findings
    assert "kinds: {payee: category}" in finding.text


def with_one_more(rows, count, seed, **columns):
    return pd.concat(
        [rows, rows.sample(count, random_state=seed, replace=True).assign(card=9 + 10**7 * seed, **columns)]
    )


NOON = pd.Timestamp("2025-02-14 12:00")
OUTLIERS = {
    "high values of 'amount'": lambda seed: (6, {"amount": 90_000 + 3000 * seed + 1111.11 * np.arange(6)}),
    "low values of 'amount'": lambda seed: (1, {"amount": -5000.0 - 900 * seed}),
    "the length of their history": lambda seed: (900 + 100 * seed, {}),
    "the size of a burst": lambda seed: (150, {"time": NOON + pd.to_timedelta(np.arange(150) + 10**5 * seed, "s")}),
}


@pytest.mark.parametrize("about", OUTLIERS)
def test_one_persons_extreme_is_found_only_where_both_tables_have_it(about):
    real, table = (
        with_one_more(rows, OUTLIERS[about](seed)[0], seed, **OUTLIERS[about](seed)[1])
        for seed, rows in enumerate((REAL, FRESH), 1)
    )
    [finding] = searched(table, real).findings
    assert (finding.kind, about in finding.text) == ("outliers", True)
    assert not kinds(FRESH, real)
    assert not kinds(table, REAL)


def test_a_wide_tail_that_passes_through_an_outlier_is_no_leak_but_a_crowd_at_one_persons_burst_is():
    real = with_one_more(REAL, 6, 1, amount=90_000.0)
    assert not kinds(FRESH.assign(amount=np.random.default_rng(0).lognormal(4, 2.5, len(FRESH))), real)
    moments = NOON + pd.to_timedelta(np.arange(150) * 3, "s")
    table = FRESH.sample(frac=1, random_state=0, ignore_index=True)
    table.loc[:149, "time"] = moments + pd.Timedelta("2min")
    [finding] = searched(table, with_one_more(REAL, 150, 1, time=moments)).findings
    assert "a burst at one moment" in finding.text


def test_too_few_rows_are_unchecked_and_never_clear():
    for result in (searched(FRESH.head(10)), searched(FRESH, REAL.head(10)), searched(FRESH.head(1), REAL.head(1))):
        assert result.verdict == "unchecked"
        assert "takes 20 rows" in result.cautions[0]


def test_the_rank_test_is_exact_and_counts_each_real_match_once():
    scores, control = np.array([9.0, 8, 7, 6]), [np.array([3.0, 2, 1, 0])]
    assert excess(scores, np.arange(4), control, margin=0).p_value == pytest.approx(1 / 70)
    assert excess(scores, np.zeros(4, int), control, margin=0).p_value == pytest.approx(1 / 2)
    assert excess(scores, np.arange(4), control, margin=9).p_value == pytest.approx(1)


def test_seeds_share_the_false_alarms():
    def leaking(p_value):
        finding = Finding(kind="rows", share=0.1, chance=0.01, text="Copies.", p_value=p_value)
        return Disclosure(verdict="leaks", findings=[finding], cautions=[])

    clear = Disclosure(verdict="clear", findings=[], cautions=[])
    weak, strong = (pooled({1: clear, 2: leaking(p_value)}) for p_value in (0.008, 0.004))
    assert (weak.verdict, weak.cautions) == ("clear", ["With seed 2: Copies. Among 2 seeds, chance could do that."])
    assert (strong.verdict, strong.findings[0].seed) == ("leaks", 2)
    assert pooled({1: clear, 2: clear.model_copy(update={"verdict": "unchecked"})}).verdict == "unchecked"


def test_over_seeds_a_copied_history_is_named_before_an_identifier():
    findings = [
        Finding(kind=kind, share=share, chance=0, text="Found.", p_value=0, column=column)
        for kind, share, column in [("twins", 0.9, None), ("identifiers", 0.2, "ip"), ("identifiers", 1, "device")]
    ]
    table = Disclosure(verdict="leaks", findings=findings, cautions=[])
    assert [finding.column for finding in pooled({1: table, 2: table}).findings] == [None, "device", "ip"]


@needs_shared
@pytest.mark.parametrize("model", ["ctgan", "tvae", "gaussian_copula"])
def test_the_sdv_tables_are_clear(model):
    table = RETAIL / f"synthetic/{model}_0.parquet"
    assert searched(table, RETAIL / "orders.csv", roles=retail_config()["columns"]).verdict == "clear"
