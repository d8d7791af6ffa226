import numpy as np
import pytest

from synfid_pipeline.evaluation.decision.detector.detecting import detect, mean
from synfid_pipeline.results.decision import Detector
from tests.support import COLUMNS, cards, events


def detected(real, synthetic):
    return detect(events(real, **COLUMNS), events(synthetic, **COLUMNS))


def test_other_real_entities_are_not_told_apart_whatever_their_number_and_their_ids():
    other = cards(1800, seed=1)
    found = detected(cards(600), other.assign(merchant=other.merchant + 10**6, card=other.card + 10**6))
    assert found.histories == pytest.approx(0.5, abs=0.05)
    assert found.rows == pytest.approx(0.5, abs=0.05)
    assert found.tells == []


def test_rows_that_are_dealt_out_anew_show_in_the_histories_alone():
    real, other = (cards(600, seed).assign(merchant=1) for seed in (0, 1))
    found = detected(real, other.assign(card=np.random.default_rng(0).permutation(other.card)))
    assert found.histories > 0.85
    assert found.rows < 0.6


def test_the_tell_names_the_fault():
    other = cards(600, seed=1)
    found = detected(cards(600), other.assign(amount=other.amount.round()))
    assert found.rows > 0.9
    assert set(found.tells) == {"the share of round amounts", "how round amount is"}
    assert found.strengths["the share of round amounts"] > 0.9


def test_a_fault_that_no_column_shows_alone_is_told_by_two():
    real, other = cards(600), cards(600, seed=1)
    real["size"] = np.where(real.amount > real.amount.median(), "large", "small")
    other["size"] = np.where(other.amount > other.amount.median(), "small", "large")
    assert any("together with" in tell and "size" in tell and "amount" in tell for tell in detected(real, other).tells)


def test_a_tell_quotes_no_value_that_few_real_people_hold():
    real, other = cards(300), cards(300, seed=1)
    real["town"] = np.where(real.card < 5, "SECRET", np.where(real.card % 2, "York", "Hull"))
    other["town"] = np.where(other.card % 2, "SECRET", "Hull")
    tells = " ".join(detected(real, other).tells)
    assert "town" in tells
    assert "SECRET" not in tells


def test_a_few_entities_get_no_figure():
    assert detected(cards(30), cards(300)) == Detector(histories=None, rows=None, tells=[], strengths={})


def test_a_generators_figures_are_the_means_of_its_tables():
    first = Detector(histories=0.6, rows=0.5, tells=["a", "b"], strengths={"a": 0.7, "b": 0.65})
    second = Detector(histories=0.8, rows=0.6, tells=["b"], strengths={"b": 0.65})
    assert mean([first, second]) == Detector(
        histories=0.7, rows=0.55, tells=["b", "a"], strengths={"b": 0.65, "a": 0.6}
    )
