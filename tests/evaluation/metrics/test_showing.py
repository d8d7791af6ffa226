import numpy as np

from synfid_pipeline.evaluation.metrics.scopes import scopes_of
from synfid_pipeline.evaluation.metrics.showing import labels
from synfid_pipeline.study.checks.tables import classes_plausible
from tests.support import events


def table(**columns):
    """Forty rows. The first twenty belong to one entity, and each other row to one of its own."""
    return events({"entity": [0] * 20 + list(range(1, 21)), "time": np.arange(40), **columns})


def test_a_value_is_named_only_if_many_entities_hold_it_however_many_rows_do():
    real = table(payment_method=["4111 1100"] * 20 + ["visa"] * 10 + ["amex"] * 9 + ["1"])
    assert labels(real, "payment_method", ["4111 1100", "visa", "amex", "1"]) == ["#1", "visa", "#3", "1"]


def test_holders_are_people_and_an_identifier_is_never_named():
    real = table(person=[0] * 30 + list(range(1, 11)), country=["FR"] * 30 + ["GB"] * 10, merchant="shop")
    assert labels(real, "country", ["FR", "GB"]) == ["#1", "GB"]
    assert labels(real, "merchant", ["shop"]) == ["#1"]


def test_scopes_hide_rare_segments_and_typed_over_classes_and_spell_out_control_characters():
    real = table(label=["0"] * 38 + ["1", "ask ann@example.com"], country=["Nauru"] * 20 + ["U\x1b[2J\nK"] * 20)
    scopes = scopes_of(real, ["country"])
    assert [scope.name for scope in scopes] == ["all", "0", "1", "#3", "country=#1", r"country=U\x1b[2J\nK"]
    assert [scope.rows(real).sum() for scope in scopes] == [40, 38, 1, 1, 20, 20]


def test_the_check_of_classes_quotes_no_typed_over_cell_of_either_table():
    check = classes_plausible(*(table(label=["0"] * 39 + [f"ask {name}"]) for name in ("ann", "bob")))
    assert list(check.offending) == ["#2", "another"]
    assert "ask" not in repr(check)
