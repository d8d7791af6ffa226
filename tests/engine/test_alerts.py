import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from synfid_pipeline.api.arguments import rules_of
from synfid_pipeline.api.triggering import alert_table
from synfid_pipeline.engine.kernels import sweeping
from synfid_pipeline.engine.triggers import Triggers, run_rules
from tests.support import COLUMNS, RULES, cards, events

PLAIN = {"entity": "entity", "time": "time"}


def test_alerts_keep_the_inputs_order_and_index_and_a_dropped_row_is_false():
    rows = pd.DataFrame({"entity": ["a", None, "a", "b", "a"], "time": [30, 20, 10, 40, None]}, index=list("vwxyv"))
    rules = [{"name": "second", "when": "count() > 1"}, {"name": "any", "when": "count() > 0"}]
    found = alert_table(rows, columns=PLAIN, rules=rules, time_unit="s")
    expected = pd.DataFrame({"second": [1, 0, 0, 0, 0], "any": [1, 0, 1, 1, 0]}, index=rows.index).astype(bool)
    pd.testing.assert_frame_equal(found, expected)
    assert found.attrs["dropped_rows"] == 2


def test_which_of_two_tied_rows_alerts_does_not_depend_on_the_files_order():
    rows = pd.DataFrame({"entity": np.arange(40) // 4, "time": 5, "unread": np.arange(40) * 1.5})
    rule = {"name": "r", "when": "since_previous() == 0"}
    one, other = (alert_table(own, columns=PLAIN, rules=rule, time_unit="s") for own in (rows, rows[::-1]))
    pd.testing.assert_frame_equal(one, other.sort_index())
    assert one["r"].sum() == 30


@pytest.mark.parametrize("when", ["count() > 3", "count() < 0", "amount > 50 or count() == 2"])
def test_alerts_are_sorted_rows_of_the_triggering_entities_and_survive_storing(when, monkeypatch):
    monkeypatch.setattr(sweeping, "BLOCK_ROWS", 64)
    loaded = events(cards().set_axis(list(COLUMNS), axis=1))
    [found] = run_rules(loaded, rules_of({"name": "r", "when": when}, PLAIN).active, alerts=True)
    assert np.all(np.diff(found.alerts) > 0)
    assert set(loaded.entity.codes[found.alerts]) == set(np.flatnonzero(found.triggered))
    pq.write_table(found.to_arrow(), file := io.BytesIO(), row_group_size=50)
    stored = Triggers.from_arrow(pq.read_table(pa.BufferReader(file.getvalue())))
    np.testing.assert_array_equal(stored.alerts, found.alerts, strict=True)
    assert stored.alerts.dtype == np.int32


def test_triggers_gives_the_volume_precision_and_catch_rate(project, synfid):
    alerts, fraud = alert_table(cards(), columns=COLUMNS, rules=RULES)["spend"], cards()["is_fraud"] == 1
    real = synfid("triggers", "--config", project.config, "--json").json["real"]
    assert real["rarest_class"] == "1"
    assert real["rules"]["spend"] == pytest.approx({
        "alerts": alerts.sum(),
        "alerts_per_1000_rows": 1000 * alerts.mean(),
        "alerts_per_entity": alerts.sum() / 120,
        "precision": fraud[alerts].mean(),
        "catch_rate": alerts[fraud].mean(),
    })  # fmt: skip
    assert f"{fraud[alerts].mean():.1%}" in synfid("triggers", "--config", project.config).out
