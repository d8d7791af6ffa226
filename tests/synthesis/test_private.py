"""The guarantee of `epsilon`: one person's reach, what depends on the real rows, and what spends the budget."""

import json
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.stats import norm

from synfid_pipeline import generate
from synfid_pipeline.api.arguments import rules_of, source_of
from synfid_pipeline.cli.main import main
from synfid_pipeline.config.method import Method, Partition
from synfid_pipeline.config.sources import Histories
from synfid_pipeline.errors import InputError
from synfid_pipeline.handover.contents import contents
from synfid_pipeline.study.records import private_fits
from synfid_pipeline.study.steps.generating import made_table
from synfid_pipeline.study.study import Study
from synfid_pipeline.synthesis.privacy import encodings, fitting, making, noise, totals
from synfid_pipeline.synthesis.privacy.answers import PrivateFit
from synfid_pipeline.synthesis.privacy.budget import shares_of
from synfid_pipeline.synthesis.privacy.declared import Declared
from synfid_pipeline.synthesis.privacy.noise import MOST_KEYS, UNIT, Accountant
from synfid_pipeline.tables.exporting import as_source

ROLES = {"entity": "card", "person": "owner", "time": "time", "amount": "amount", "merchant": "shop", "label": "fraud"}
ROLES |= {"latitude": "north", "longitude": "east", "account_age": "age"}
DECLARED = {
    "columns": ROLES,
    "period": ["2024-01-01", "2024-06-30"],
    "kinds": {"channel": "category", "region": "category", "refund": "number", "settled": "time", "memo": "text"},
    "series": [{"every": "month", "same": ["merchant"]}],
    "forms": {"card": {"pattern": "4###############", "check": "luhn", "type": "text"}},
    "invariants": ["refund <= amount", "time <= settled", 'channel != "cash" or amount % 10 == 0'],
}
RULES = [
    {"name": "burst", "window": "1d", "when": "count() > 1"},
    {"name": "rising", "when": "amount > 2 * previous(amount)"},
    {"name": "spend", "window": "7d", "when": "sum(amount) > 150"},
    {"name": "crowd", "window": "1d", "by": "merchant", "when": "distinct(entity) > 2"},
]
PARTITION = Partition("private", 42)
FIRST_FORMAT = Path(__file__).with_name("private_fit_1.json")
THIRD_FORMAT = Path(__file__).with_name("private_fit_3.json")
OF_BURSTY = {
    "columns": {"entity": "card", "time": "minute", "label": "fraud"},
    "period": [0, 400_000],
    "time_unit": "m",
}


@pytest.fixture(autouse=True)
def small_pools(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(making, "_FEWEST_IN_SKETCH", 300)
    monkeypatch.setattr(making, "_MOST_TABLES", 3)
    monkeypatch.setattr(totals, "_DRAFTS", 10)


def payments(people: int, seed: int) -> pd.DataFrame:
    """Two cards each, with many ties in time. Every other card pays its rent on the 5th of each month."""
    random = np.random.default_rng(seed)
    card = np.repeat(np.arange(2 * people), random.geometric(0.2, 2 * people))
    hours = random.integers(0, 60, len(card)) * 72 + random.choice([9, 15], len(card))
    rows = pd.DataFrame({"card": card, "time": pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h")})
    rows["amount"], rows["shop"] = random.lognormal(3.5, 1, len(rows)).round(2), random.zipf(1.5, len(rows)) % 500
    rents = [(card, pd.Timestamp(2024, month, 5, 9)) for card in range(0, 2 * people, 2) for month in range(1, 7)]
    rents = pd.DataFrame(rents, columns=["card", "time"])
    rows = pd.concat([rows, rents.assign(amount=500.0 + rents.card, shop=1000 + rents.card)], ignore_index=True)
    return rows.assign(
        owner=(rows.card // 2).astype(str),
        fraud=(random.random(len(rows)) < 0.1).astype(int),
        channel=random.choice(["web", "cash", "shop"], len(rows)),
        region=np.array(["north", "south"])[rows.card % 2],
        refund=(rows.amount * random.random(len(rows))).round(2).where(random.random(len(rows)) < 0.5),
        settled=rows.time + pd.to_timedelta(random.integers(1, 50, len(rows)), "h"),
        north=np.where(rows.card % 4 < 2, 51.51, -34 + random.random(len(rows))),
        east=np.where(rows.card % 4 < 2, -0.13, 151 + random.random(len(rows))),
        age=(rows.time - rows.groupby("card").time.transform("min")).dt.days + 300 * (rows.card % 3),
        memo=[f"note {number}" for number in range(len(rows))],
    )


def stranger(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    """One person of any kind, who uses others' cards, shops and times too, and whose values sort first and last."""
    random = np.random.default_rng(seed)
    size = [1, 30, 1500][seed % 3]
    own = pd.DataFrame({name: random.choice(rows[name].to_numpy(), size) for name in rows}).assign(owner="!")
    odd = {
        "card": -1 - random.integers(0, 40, size),
        "time": pd.Timestamp("2023-12-01") + pd.to_timedelta(random.integers(0, 2 * 10**13, size), "us"),
        "amount": random.choice([-1, 1, np.nan], size) * 10 ** random.uniform(-9, 35, size),
        "north": random.uniform(-90, 90, size),
        "age": random.choice([-1, 0, 3, np.nan, 1e30], size),
        "fraud": random.integers(2, 30, size),
        "channel": random.choice(["!", "~", "NA", "true", "7.0", *"abcdefghijkl"], size),
    }
    return own.assign(**{name: own[name].where(random.random(size) < 0.5, odd[name]) for name in odd})


class Scripted(Accountant):
    """Notes each query's exact sums. It gives the answers of an earlier run, or else adds seeded noise."""

    def __init__(self, earlier: "Scripted | None" = None, epsilon: float = 60) -> None:
        super().__init__(epsilon, 1e-6)
        self.sums: list[dict] = []
        self.given: list = []
        self._earlier, self._random = earlier, np.random.default_rng(0)

    def noisy(self, sums: np.ndarray, share: float) -> np.ndarray:
        noisy = sums + (UNIT * self.deviation(share) * self._random.normal(size=len(sums))).astype(int)
        return self._answer(dict(enumerate(sums)), noisy)

    def noisy_above_threshold(self, sums: Mapping[str, int], share: float) -> dict[str, int]:
        return self._answer(dict(sums), {key: count for key, count in sums.items() if count > 10 * UNIT})

    def _answer(self, sums, noisy):
        self.sums.append(sums)
        self.given.append(self._earlier.given[len(self.given)] if self._earlier else noisy)
        return self.given[-1]


def fit_on(rows: pd.DataFrame, accountant: Accountant) -> tuple[PrivateFit, Declared]:
    source = source_of(rows, "real", None)
    declared, model = Declared.of(Method(**DECLARED), source), Histories(model="histories", epsilon=60)
    return fitting.fit_privately(source, declared, model, rules_of(RULES, ROLES).active, accountant), declared


def moves(seed: int) -> dict[str, np.ndarray]:
    """By query: how each exact sum moves when a stranger joins a random table, and all answers stay the same."""
    rows, without = payments(60 + 20 * seed, seed), Scripted()
    joined = Scripted(without)
    fit, _ = fit_on(rows, without)
    fit_on(pd.concat([stranger(rows, seed), rows]).sample(frac=1, random_state=seed), joined)
    return {
        name: np.array([after.get(key, 0) - before.get(key, 0) for key in {*before, *after}])
        for name, before, after in zip(fit.answers, without.sums, joined.sums, strict=True)
    }


@pytest.mark.parametrize("seed", range(3))
def test_one_person_moves_no_query_beyond_its_bound(seed):
    moved = moves(seed)
    assert len(moved) > 45
    assert {name for name, move in moved.items() if int(move @ move) > UNIT**2} == set()
    assert all(np.count_nonzero(moved[name]) <= MOST_KEYS for name in ("classes", "values of channel"))
    assert sum(move.any() for move in moved.values()) > (20 if seed else -1)  # One row may lie outside the period.


def test_an_encoding_that_looks_at_the_whole_table_is_caught(monkeypatch):
    def by_the_latest_row(people):
        return encodings.Observed(people.entity, (people.time.max() - people.time) % 6)

    monkeypatch.setattr(encodings, "ticks", by_the_latest_row)
    assert np.linalg.norm(moves(2)["tick"]) > 10 * UNIT


def project(folder: Path, rows: pd.DataFrame, **changes) -> Study:
    folder.mkdir(exist_ok=True)
    rows.to_csv(folder / "real.csv", index=False, sep=changes.pop("separator", ","))
    (folder / "rules.yaml").write_text(yaml.safe_dump({"rules": RULES}))
    config = {
        "real": "real.csv",
        "rules": "rules.yaml",
        "generators": {"private": {"model": "histories", "epsilon": 60}},
    }
    (folder / "synfid.yaml").write_text(yaml.safe_dump(DECLARED | config | changes))
    return Study.load(folder / "synfid.yaml")


def test_with_the_answers_fixed_the_folder_does_not_depend_on_the_real_rows(tmp_path, monkeypatch):
    first = Scripted()
    other = payments(25, 9).assign(amount=7, refund=np.nan, fraud="true", channel="NA", region=5, memo="x")
    folders = []
    for name, rows, accountant in (("a", payments(150, 0), first), ("b", other, Scripted(first))):
        monkeypatch.setattr(fitting, "Accountant", lambda *_, given=accountant: given)
        study = project(tmp_path / name, rows, separator={"a": ",", "b": ";"}[name])
        folders.append(contents(study.on(PARTITION), None, "duckdb", "csv", Path()).files)  # It needs no decision.
    assert folders[0] == folders[1]
    manifest = json.loads(folders[0]["manifest.json"])
    assert manifest["privacy"] == {
        "epsilon": 60,
        "delta": 1e-6,
        "unit": "owner",
        "total_epsilon": 60,
        "total_delta": 1e-6,
    }
    assert manifest["calibrated_on"] == ["burst", "rising", "spend"]
    assert manifest["rules"]["crowd"] == "unchecked"
    assert manifest["rules"]["spend"] == "fit"


def test_nothing_spends_the_budget_unasked(tmp_path, capsys):
    rows, plain = payments(30, 0), {"private": {"model": "histories", "epsilon": 2, "calibrate": False}}

    def fits() -> dict[str, bytes]:
        return {path.name: path.read_bytes() for path in tmp_path.glob(".synfid/*/fits/*.json")}

    work = project(tmp_path, rows, generators=plain).on(PARTITION)
    made_table.get(work)
    private_fits.note_handover(work, private_fits.private_model(work))
    first = fits()
    assert len(first) == 1

    larger = {"private": plain["private"] | {"scale": 2}}
    study = project(tmp_path, rows, generators=larger, seeds=[7], invariants=[], memory="8GB", timezone="UTC")
    study.clean()
    made_table.get(study.on(Partition("private", 7)))
    assert fits() == first

    for name in ("renamed", "private"):
        work = project(tmp_path, rows[1:], generators={name: plain["private"]}).on(Partition(name, 42))
        with pytest.raises(InputError, match=f"the real file changed.* cost epsilon 2.* `synfid refit {name}`"):
            made_table.get(work)
    assert fits() == first

    for _ in range(2):
        assert main(["refit", "private", "--config", str(tmp_path / "synfid.yaml")]) == 0
    assert "brings the total to 4" in capsys.readouterr().out
    assert len(fits()) == 2
    assert len(made_table.get(work)) > 0

    model = private_fits.private_model(work)
    private_fits.note_handover(work, model)
    renamed = project(tmp_path, rows[1:], generators={"other": plain["private"] | {"epsilon": 3}})
    with pytest.raises(InputError, match="the budget changed"):
        made_table.get(renamed.on(Partition("other", 42)))

    work = project(tmp_path, rows[1:], generators=plain).on(PARTITION)
    for path in tmp_path.glob(".synfid/*/fits/*.json"):
        path.write_text("{")
    with pytest.raises(InputError, match="damaged"):
        private_fits.fit_of(work, model, [])
    shutil.rmtree(next(tmp_path.glob(".synfid/*/fits")))
    with pytest.raises(InputError, match="no longer in the store"):
        private_fits.fit_of(work, model, [])
    private_fits.fit_of(work, model, [], is_ordered=True)
    assert private_fits.total_with(work, model).epsilon == 6

    by_card = {role: name for role, name in DECLARED["columns"].items() if role != "person"}
    work = project(tmp_path, rows.drop(columns="owner"), generators=plain, columns=by_card).on(PARTITION)
    private_fits.fit_of(work, model, [], is_ordered=True)
    assert private_fits.total_with(work, model).epsilon == 6  # No change of the unit, or of its name, resets it.
    assert private_fits.other_units(work) == ["owner"]


def test_a_refit_spends_nothing_on_a_table_that_is_too_large(tmp_path, synfid):
    project(tmp_path, payments(1500, 0), memory="1MiB")
    outcome = synfid("refit", "private", "--config", tmp_path / "synfid.yaml")
    assert outcome.status
    assert "Raise `memory`" in outcome.err
    assert not list(tmp_path.glob(".synfid/*/fits/*.json"))


def test_the_first_run_fits_every_generator_once(tmp_path):
    budgets = {name: {"model": "histories", "epsilon": len(name), "calibrate": False} for name in ("a", "bb")}
    study = project(tmp_path, payments(20, 0), generators=budgets)
    for name in [*budgets, *budgets]:
        work = study.on(Partition(name, 42))
        assert private_fits.fit_of(work, private_fits.private_model(work), []).epsilon == len(name)
    assert sorted(path.suffix for path in tmp_path.glob(".synfid/*/fits/*")) == [".json", ".json"]


def test_a_fit_of_the_first_format_still_gives_its_table():
    """The file is `fit_on(payments(400, 0), Scripted())`, as the first release stored it. Never make it again."""
    roles = {role: column for role, column in ROLES.items() if column != "age"}  # That column came later.
    real, rules = payments(400, 0).drop(columns="age"), rules_of(RULES, roles).active
    declared = Declared.of(Method(**DECLARED | {"columns": roles}), source_of(real, "real", None))
    fit = PrivateFit.model_validate_json(FIRST_FORMAT.read_bytes())
    table = as_source(making.private_table(fit, declared, rules, scale=1, seed=0)).to_pandas()

    assert list(table) == list(real)
    assert len(table) == pytest.approx(len(real), rel=0.1)
    assert table.card.str.fullmatch(r"4\d{15}").all()
    assert table.card.nunique() == pytest.approx(2 * table.owner.nunique(), abs=1)
    assert table.fraud.mean() == pytest.approx(0.1, abs=0.03)
    assert table.amount.median() == pytest.approx(real.amount.median(), rel=0.3)
    assert set(table.channel) == {"web", "cash", "shop"}
    assert table.groupby("card").region.nunique().max() == 1
    in_london = (table.north == 51.51) & (table.east == -0.13)
    assert in_london.mean() == pytest.approx(0.5, abs=0.1)
    assert (in_london | (table.north.between(-34, -33) & table.east.between(151, 152))).all()
    assert table.refund.isna().mean() == pytest.approx(0.5, abs=0.1)
    assert not (table.refund > table.amount).any()
    assert (table.settled >= table.time).all()
    assert (table.amount[table.channel == "cash"] % 10 == 0).all()
    assert table.time.dt.hour.isin([9, 15]).mean() > 0.8
    assert (table.time.dt.day == 5).mean() == pytest.approx((real.time.dt.day == 5).mean(), abs=0.08)


def test_a_fit_of_the_third_format_still_gives_its_bursts():
    """The file is a fit of `bursty()` at epsilon 30, as that release stored it. Never make it again."""
    real = bursty()
    declared = Declared.of(Method(**OF_BURSTY), source_of(real, "real", None))
    fit = PrivateFit.model_validate_json(THIRD_FORMAT.read_bytes())
    table = as_source(making.private_table(fit, declared, [], scale=5, seed=0)).to_pandas()

    def quick_shares(rows):
        return (rows.groupby("card").minute.diff() <= 60).groupby(rows.card).mean()

    assert fit.format == 3
    assert len(table) == pytest.approx(5 * len(real), rel=0.1)
    assert quick_shares(table).mean() == pytest.approx(quick_shares(real).mean(), rel=0.15)
    assert quick_shares(table).std() == pytest.approx(quick_shares(real).std(), rel=0.25)


def bursty() -> pd.DataFrame:
    """Cards of 20 rows, each with its own chance that a row follows the last within five minutes."""
    random, card = np.random.default_rng(0), np.repeat(np.arange(500), 20)
    goes_on = random.random(len(card)) < random.beta(2, 5, 500)[card]
    waits = np.where(goes_on, random.integers(1, 5, len(card)), random.integers(2_000, 18_000, len(card)))
    minute = pd.Series(waits).groupby(card).cumsum()
    return pd.DataFrame({"card": card, "minute": minute, "fraud": (random.random(len(card)) < 0.01).astype(int)})


def test_a_fit_of_the_second_format_still_gives_ages():
    """It has no waits, and its codes count every account. Here they have only the old ones, of 300 or 600 days."""
    fit, declared = fit_on(payments(100, 0), Scripted())
    stored = json.loads(fit.model_dump_json()) | {"format": 2, "measurements": {}}
    del stored["answers"]["waits of age"]
    fit = PrivateFit.model_validate_json(json.dumps(stored))
    table = as_source(making.private_table(fit, declared, [], scale=1, seed=0)).to_pandas()
    first = table.groupby("card")[["time", "age"]].transform("min")
    assert (table.age - first.age == (table.time - first.time).dt.days).all()
    assert 250 < first.age.median() < 730


@pytest.mark.parametrize("epsilon", [0.1, 1, 4, 50])
def test_the_whole_budget_is_within_the_exact_curve_of_the_gaussian(epsilon):
    mu = np.sqrt(2 * Accountant(epsilon, 1e-6).rho)
    delta = norm.cdf(mu / 2 - epsilon / mu) - np.exp(epsilon) * norm.cdf(
        -mu / 2 - epsilon / mu
    )  # Balle and Wang, 2018.
    assert 1e-8 < delta < 0.5e-6


def test_the_columns_that_the_rules_read_get_more_of_the_same_budget():
    declared = Declared.of(Method(**DECLARED), source_of(payments(20, 0), "real", None))
    usual = shares_of(declared, calibrate=True)
    for ruled in (["shop"], ["shop", "north", "age", "channel", "region", "refund", "amount", "card"]):
        shares = shares_of(declared, calibrate=True, ruled=ruled)
        assert shares.keys() == usual.keys()
        assert sum(shares.values()) == pytest.approx(1)
        assert shares["sources of shop"] > 2 * usual["sources of shop"]
        assert 0.899 * usual["sources of memo"] < shares["sources of memo"] < usual["sources of memo"]


def test_the_accountant_adds_the_stated_noise_and_cannot_be_overdrawn():
    declared = Declared.of(Method(**DECLARED), source_of(payments(5, 0), "real", None))
    assert sum(shares_of(declared, calibrate=True).values()) == pytest.approx(1)
    accountant = Accountant(4, 1e-6)
    assert accountant.noisy(np.zeros(4000, int), 0.5).std() / UNIT == pytest.approx(accountant.deviation(0.5), rel=0.08)
    released = accountant.noisy_above_threshold({"many": 100 * UNIT} | {str(one): UNIT for one in range(999)}, 0.5)
    assert list(released) == ["many"]
    with pytest.raises(RuntimeError, match="overdraw"):
        accountant.noisy(np.zeros(1, int), 1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"period": None}, "needs `period`"),
        ({"period": [0, 99]}, "give two dates"),
        ({"period": ["2001-01-01", "2001-02-01"]}, "no row"),
        ({"kinds": {}}, "'channel', 'region'"),
        ({"kinds": DECLARED["kinds"] | {"amount": "category"}}, "its kind is number"),
        ({"derive": {"net": "amount - fee"}}, "fee"),
        ({"sample": 0.5}, "does not go with `sample`"),
        ({"forms": {"amount": {"type": "text"}}}, "takes no such form"),
        ({"series": [{"every": "week", "same": "payee"}]}, "no column 'payee'"),
    ],
)
def test_what_is_not_declared_is_not_guessed(change, message):
    with pytest.raises(InputError, match=message):
        generate(payments(10, 0), epsilon=4, **DECLARED | change)


def test_a_delta_too_small_to_account_for_is_a_clear_error():
    with pytest.raises(InputError, match="`delta` is too small"):
        Accountant(4, 1e-12).noisy_above_threshold({"a": UNIT}, 0.0005)


def test_an_identifier_among_the_segments_is_not_calibrated_on():
    source = source_of(payments(60, 0), "real", None)
    declared = Declared.of(Method(**DECLARED, segments=["shop", "channel"]), source)
    rules, model = rules_of(RULES, ROLES).active, Histories(model="histories", epsilon=60)
    fit = fitting.fit_privately(source, declared, model, rules, Scripted())
    assert {column for column, _ in fit.measurements[totals.TEAM].scopes} == {None, "fraud", "channel"}


def test_the_order_of_day_and_month_is_not_guessed():
    rows = payments(10, 0)
    with pytest.raises(InputError, match="set `date_format`"):
        generate(rows.assign(time=rows.time.dt.strftime("%d/%m/%Y")), epsilon=4, **DECLARED)


@pytest.mark.parametrize("epsilon", [0.01, 100])
def test_any_budget_gives_a_table_even_of_one_row(epsilon):
    rows = pd.DataFrame({"card": [1], "step": [5], "amount": [2.5], "kind": ["secret"]})
    roles = {"entity": "card", "time": "step", "amount": "amount"}
    table = generate(rows, columns=roles, epsilon=epsilon, period=[0, 700], time_unit="h", kinds={"kind": "category"})
    assert list(table) == list(rows)
    assert table.step.between(0, 700).all()
    assert "secret" not in set(table.kind)


def test_without_opendp_the_error_says_what_to_install(monkeypatch):
    noise._opendp.cache_clear()
    noise.rho_for.cache_clear()
    monkeypatch.setitem(sys.modules, "opendp.prelude", None)
    with pytest.raises(InputError, match=r"pip install 'synfid\[private\]'"):
        generate(payments(10, 0), epsilon=4, **DECLARED)


def test_init_declares_all_that_a_fit_needs(tmp_path):
    rows = payments(60, 0).drop(columns="settled")
    rows.assign(time=rows.time.dt.strftime("%d.%m.%Y %H:%M")).to_csv(
        tmp_path / "real.csv", sep=";", decimal=",", index=False
    )
    roles = ["--entity", "card", "--time", "time", "--amount", "amount", "--merchant", "shop", "--label", "fraud"]
    assert main(["init", str(tmp_path), "--real", str(tmp_path / "real.csv"), "--epsilon", "4", *roles]) == 0
    study = Study.load(tmp_path / "synfid.yaml")
    assert study.config.columns["person"] == "owner"
    assert study.config.forms["fraud"].values == ["0", "1"]
    assert [str(day) for day in study.config.period] == ["2024-01-01", "2024-06-30"]
    assert (study.config.real.date_format, study.config.real.decimal) == ("%d.%m.%Y %H:%M", ",")
    assert made_table.get(study.on(PARTITION)).column_names == list(rows)
