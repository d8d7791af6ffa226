"""`synfid describe`, and what `synfid init` says of the columns."""

import numpy as np
import pandas as pd
import yaml

ROWS, CARDS = 1200, 200


def payments():
    random, card = np.random.default_rng(0), np.arange(ROWS) % CARDS
    table = pd.DataFrame(
        {"card": 4_111_110_000_000_000 + random.integers(0, 10**10, CARDS)[card], "owner_id": card // 2}
    )
    table["time"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 10**7, ROWS), "s")
    table["amount"] = np.where(random.random(ROWS) < 0.3, 9.99, random.uniform(10, 100, ROWS).round(2))
    table.loc[5, "amount"] = 77_777.77
    table["refunded"] = (table.amount * random.random(ROWS)).round(2)
    table["shop"] = random.choice(["Corner", "Mega", "Books"], ROWS)
    return table.assign(tier=np.where(card < 8, "royal", "basic"))


def test_describe_lists_what_may_be_written_and_nothing_else(synfid, tmp_path):
    payments().to_csv(tmp_path / "real.csv", index=False)
    started = synfid("init", tmp_path, "--real", tmp_path / "real.csv")
    assert "411111##########" in started.out and "It names 100 people" in started.out
    config = tmp_path / "synfid.yaml"
    assert yaml.safe_load(config.read_text())["columns"]["person"] == "owner_id"

    described = synfid("describe", "--config", config, "--json").json
    columns = {column["name"]: column for column in described["columns"]}
    assert described["person"] == {"column": "owner_id", "why": "it has the role `person`", "people": 100}
    assert (columns["card"]["fragments"], columns["tier"]["values"]) == ({"411111": 100}, {"basic": 96})
    assert (columns["shop"]["kind"], columns["shop"]["values"]) == ("identifier", {})
    assert list(columns["amount"]["values"]) == ["9.99"] and 90 < float(columns["amount"]["bounds"][1]) < 150
    assert "order_refunded_amount" in [invariant["name"] for invariant in described["invariants"]]

    config.write_text(config.read_text().replace("# kinds: {shop_name:", "kinds: {shop:"))
    shown = synfid("describe", "--config", config).out
    assert "Mega (" in shown and "royal" not in shown and "77777" not in shown


def test_describe_a_derived_column_and_a_table_too_small_for_a_model(synfid, tmp_path):
    for cards, has_model in [(CARDS, True), (5, False)]:
        payments().assign(card=np.arange(ROWS) % cards, owner_id=None).to_csv(tmp_path / "real.csv", index=False)
        config = {"real": "real.csv", "columns": {"entity": ["card", "tier"], "time": "time"}}
        (tmp_path / "synfid.yaml").write_text(yaml.safe_dump(config | {"derive": {"double": "2 * amount"}}))
        shown = synfid("describe", "--config", tmp_path / "synfid.yaml")
        assert (shown.status, "amount: from" in shown.out, "no table of its own" in shown.err) == (
            0,
            has_model,
            not has_model,
        )


def ledger(tmp_path, dates):
    account = np.where(np.arange(ROWS) % 3, None, np.arange(ROWS) % 50)
    table = pd.DataFrame({"account_id": np.arange(ROWS) % CARDS, "date": np.resize(dates, ROWS), "account": account})
    table.to_csv(tmp_path / "real.csv", index=False, sep=";")
    return tmp_path / "real.csv"


def test_init_reads_dates_in_digits_and_passes_over_the_other_sides_account(synfid, tmp_path):
    dates = pd.date_range("1996-01-01", periods=400).strftime("%y%m%d")
    assert synfid("init", tmp_path, "--real", ledger(tmp_path, dates)).status == 0
    config = yaml.safe_load((tmp_path / "synfid.yaml").read_text())
    assert (config["columns"]["entity"], config["real"]["date_format"]) == ("account_id", "%y%m%d")


def test_init_names_all_that_is_missing_at_once(synfid, tmp_path):
    path = ledger(tmp_path, ["01/02/2024", "03/04/2024"])
    pd.read_csv(path, sep=";").assign(card=np.arange(ROWS) % 300).to_csv(path, index=False)
    refused = synfid("init", tmp_path, "--real", path)
    assert refused.status == 2
    assert "entity could be 'account_id' or 'card'" in refused.err and "`date_format`" in refused.err
