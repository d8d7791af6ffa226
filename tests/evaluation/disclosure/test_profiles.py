import numpy as np
import pytest

from benchmarks.disclosure import Judge
from synfid_pipeline.evaluation.disclosure.membership import membership
from synfid_pipeline.evaluation.disclosure.outcomes import of_membership
from synfid_pipeline.evaluation.disclosure.profiles import leaning
from synfid_pipeline.evaluation.disclosure.tables import SearchedTables, WholeTable
from synfid_pipeline.evaluation.inference.ranks import ranking_scores
from synfid_pipeline.schema.table import schema_of
from tests.support import COLUMNS, cards

MEMBERS, OTHERS, FRESH = (cards(400, seed).eval(f"card = card + {seed * 10**6}") for seed in range(3))


def by_totals(table, holdout=OTHERS):
    """The score's tests. That among all people is first."""
    judge = Judge(MEMBERS, COLUMNS)
    sides = (WholeTable([side]) for side in (judge.real, judge.read(table), judge.read(holdout)))
    tests = membership(SearchedTables(schema_of(judge.real), *sides), ["time", "amount"])
    return [test for test in tests if test.family == "their part in the totals"]


def test_exact_totals_show_members_as_far_as_theory_says():
    """With K independent totals of N members, the AUC is Phi(sqrt(K / N)): here 0.69."""
    people, is_member = np.random.default_rng(0).normal(size=(2000, 250)), np.arange(2000) < 1000
    auc, _ = ranking_scores(is_member, leaning(people, people[is_member].mean(axis=0)))
    assert auc == pytest.approx(0.69, abs=0.03)


def test_a_total_that_all_share_adds_nothing():
    scores = leaning(np.array([[1.0, 7], [0, 7]]), np.array([1.0, 9]))
    assert scores == pytest.approx([1, -1], abs=0.01)


def test_the_members_totals_show_them_and_other_peoples_do_not():
    assert by_totals(MEMBERS)[0].excess.share > 0.65
    assert by_totals(FRESH)[0].excess.share == pytest.approx(0.5, abs=0.05)


def test_the_score_is_not_tried_on_a_holdout_of_another_kind_of_people():
    shorter = OTHERS.sample(frac=0.6, random_state=0)
    assert by_totals(FRESH, holdout=shorter) == []


def test_a_finding_by_the_totals_has_a_remedy_of_its_own():
    [finding] = of_membership(by_totals(MEMBERS), has_holdout=True).findings
    assert ("`epsilon` bounds it" in finding.text, "draws new" in finding.text) == (True, False)
