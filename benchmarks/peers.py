"""The five standard rules in Polars, DuckDB and pandas.

Each takes its own kind of table, in time order, with the columns entity, time, amount, merchant and
payment_method, and returns how many entities trigger each rule.
"""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

RULES = ["burst_1h", "merchants_24h", "spend_24h", "payment_methods_7d", "amount_spike"]
ABOVE = 1 + 1e-10
"""Stands in for the rule language's tolerance: 2.55 / 0.85 is not above 3."""


def with_polars(frame: pl.DataFrame) -> list[int]:
    rows, amount = frame.lazy().drop_nulls("entity").sort("entity", maintain_order=True), pl.col("amount")
    median = amount.rolling_median_by("time", "30d", closed="left")
    simple = rows.group_by("entity").agg(
        burst_1h=amount.is_not_null().cast(pl.Int32).rolling_sum_by("time", "1h", closed="both").max() > 3,
        spend_24h=amount.rolling_sum_by("time", "24h", closed="both").max() > 1000 * ABOVE,
        amount_spike=((median > 0) & (amount > 3 * ABOVE * median)).any(),
    )

    def distinct(name: str, column: str, window: str, limit: int) -> pl.LazyFrame:
        coded = (
            pl.col(column).cast(pl.Categorical).to_physical() if frame[column].dtype == pl.String else pl.col(column)
        )
        windows = rows.select("entity", "time", coded).rolling("time", period=window, closed="both", group_by="entity")
        return windows.agg(pl.col(column).n_unique()).group_by("entity").agg((pl.col(column).max() > limit).alias(name))

    plans = [
        simple,
        distinct("merchants_24h", "merchant", "24h", 5),
        distinct("payment_methods_7d", "payment_method", "7d", 2),
    ]
    found = {name: table[name].sum() for table in pl.collect_all(plans) for name in table.columns[1:]}
    return [int(found[name]) for name in RULES]


def with_duckdb(events: pa.Table) -> list[int]:
    def window(length: str, end: str = "CURRENT ROW") -> str:
        return f"OVER (PARTITION BY entity ORDER BY time RANGE BETWEEN INTERVAL {length} PRECEDING AND {end})"

    query = f"""
        SELECT bool_or(burst > 3), bool_or(merchants > 5), bool_or(spend > 1000 * {ABOVE}), bool_or(methods > 2),
               coalesce(bool_or(usual > 0 AND amount > 3 * {ABOVE} * usual), false)
        FROM (
            SELECT entity, amount,
                   count(*) {window("1 HOUR")} AS burst,
                   count(DISTINCT merchant) {window("24 HOURS")} AS merchants,
                   sum(amount) {window("24 HOURS")} AS spend,
                   count(DISTINCT payment_method) {window("7 DAYS")} AS methods,
                   median(amount) {window("30 DAYS", "INTERVAL 1 MICROSECOND PRECEDING")} AS usual
            FROM events WHERE entity IS NOT NULL
        ) GROUP BY entity"""
    return [
        int(column.sum()) for column in duckdb.connect().register("events", events).sql(query).fetchnumpy().values()
    ]


def with_pandas(frame: pd.DataFrame) -> list[int]:
    rows = frame.dropna(subset="entity").sort_values("entity", kind="stable")
    entity, amount = rows["entity"].to_numpy(), rows["amount"].to_numpy()
    amounts = rows.set_index("time").groupby("entity")["amount"]

    def entities(triggers: np.ndarray) -> int:
        return len(np.unique(entity[triggers]))

    def distinct(column: str, window: str, limit: int) -> int:
        """pandas has no fast rolling count of values, so each value opens a span that its next use extends."""
        groups, length = rows.groupby(["entity", column], sort=False)["time"], pd.Timedelta(window)
        opens, closes = (rows.loc[~(abs(groups.diff(step)) <= length), ["entity", "time"]] for step in (1, -1))
        steps = pd.concat([opens.assign(step=1), closes.assign(step=-1, time=closes["time"] + length)])
        steps = steps.sort_values(["entity", "time"], kind="stable")
        return int(steps.loc[steps["step"].cumsum().to_numpy() > limit, "entity"].nunique())

    # pandas ends a window by position, so among equal times only the first row sees exactly the past.
    medians = amounts.rolling("30D", closed="left").median().to_numpy()
    median = medians[np.maximum.accumulate(np.where(rows.duplicated(["entity", "time"]), 0, np.arange(len(rows))))]
    return [
        entities(amounts.rolling("1h", closed="both").count().to_numpy() > 3),
        distinct("merchant", "24h", 5),
        entities(amounts.rolling("24h", closed="both").sum().to_numpy() > 1000 * ABOVE),
        distinct("payment_method", "7D", 2),
        entities((median > 0) & (amount > 3 * ABOVE * median)),
    ]
