"""Faults to plant in a fresh draw of the simulator. Each takes that draw, the real table and a random stream."""

from collections.abc import Callable

import numpy as np
import pandas as pd

Frame, Random = pd.DataFrame, np.random.Generator


def tripled_amounts(rows: Frame, real: Frame, random: Random) -> Frame:
    return rows.assign(amount=rows["amount"] * 3)


def amounts_a_quarter_higher(rows: Frame, real: Frame, random: Random) -> Frame:
    return rows.assign(amount=rows["amount"] * 1.25)


def flattened_amounts(rows: Frame, real: Frame, random: Random) -> Frame:
    return rows.assign(amount=round(rows["amount"].mean(), 2))


def evenly_spaced_gaps(rows: Frame, real: Frame, random: Random) -> Frame:
    """Each card keeps its first and last time."""
    times = rows.groupby("card")["time"]
    first, last, steps = times.transform("min"), times.transform("max"), (times.transform("size") - 1).clip(lower=1)
    return rows.assign(time=(first + (last - first) * (times.cumcount() / steps)).dt.floor("s"))


def uniform_timestamps(rows: Frame, real: Frame, random: Random) -> Frame:
    first, last = rows["time"].min(), rows["time"].max()
    return rows.assign(
        time=first + pd.to_timedelta(random.integers((last - first).total_seconds(), size=len(rows)), "s")
    )


def shifted_hours(rows: Frame, real: Frame, random: Random) -> Frame:
    return rows.assign(time=rows["time"] + pd.Timedelta(hours=3))


def permuted_merchants(rows: Frame, real: Frame, random: Random) -> Frame:
    return rows.assign(merchant=random.permutation(rows["merchant"].to_numpy()))


def broken_device_rings(rows: Frame, real: Frame, random: Random) -> Frame:
    """Each stolen card is used from a device of its own."""
    return rows.assign(device=rows["device"].where(rows["is_fraud"] == 0, rows["device"] + rows["card"].astype(str)))


def permuted_labels(rows: Frame, real: Frame, random: Random) -> Frame:
    return rows.assign(is_fraud=random.permutation(rows["is_fraud"].to_numpy()))


def copied_entities(rows: Frame, real: Frame, random: Random) -> Frame:
    """One card in twenty is a real one."""
    copied = random.choice(real["card"].unique(), real["card"].nunique() // 20, replace=False)
    return pd.concat([rows[~rows["card"].isin(copied)], real[real["card"].isin(copied)]])


def histories_ended_early(rows: Frame, real: Frame, random: Random) -> Frame:
    return rows.groupby("card").head(6)


def histories_thinned(rows: Frame, real: Frame, random: Random) -> Frame:
    return rows[random.random(len(rows)) < 0.4]


def histories_lived_twice(rows: Frame, real: Frame, random: Random) -> Frame:
    """Each card goes through its rows once more, after the table's end."""
    later = rows["time"] + (rows["time"].max() - rows["time"].min())
    return pd.concat([rows, rows.assign(time=later, amount=(rows["amount"] * random.uniform(0.9, 1.1, len(rows))))])


def half_the_labels_permuted(rows: Frame, real: Frame, random: Random) -> Frame:
    labels, chosen = rows["is_fraud"].to_numpy().copy(), random.random(len(rows)) < 0.5
    labels[chosen] = random.permutation(labels[chosen])
    return rows.assign(is_fraud=labels)


def dealt_out_rows(rows: Frame, real: Frame, random: Random) -> Frame:
    return rows.assign(card=random.permutation(rows["card"].to_numpy()))


def permuted_failures(rows: Frame, real: Frame, random: Random) -> Frame:
    return rows.assign(failed=random.permutation(rows["failed"].to_numpy()))


def one_merchant_a_card(rows: Frame, real: Frame, random: Random) -> Frame:
    return rows.assign(merchant=rows.groupby("card")["merchant"].transform("first"))


def private_merchants(rows: Frame, real: Frame, random: Random) -> Frame:
    return rows.assign(merchant=rows["merchant"].astype(str) + "/" + rows["card"].astype(str))


def pooled_merchants(rows: Frame, real: Frame, random: Random) -> Frame:
    return rows.assign(merchant=(rows["merchant"].factorize()[0] % 20).astype(str))


def pooled_devices(rows: Frame, real: Frame, random: Random) -> Frame:
    return rows.assign(device=(rows["device"].factorize()[0] % 100).astype(str))


def duplicated_cards(rows: Frame, real: Frame, random: Random) -> Frame:
    """As many cards, drawn with replacement from a third of them."""
    cards = random.permutation(rows["card"].unique())
    drawn = pd.DataFrame({"card": random.choice(cards[::3], len(cards)), "new": np.arange(len(cards))})
    return rows.merge(drawn).drop(columns="card").rename(columns={"new": "card"})


def duplicated_rows(rows: Frame, real: Frame, random: Random) -> Frame:
    return pd.concat([rows, rows[random.random(len(rows)) < 0.3]])


def private_merchants_in_a_smaller_table(rows: Frame, real: Frame, random: Random) -> Frame:
    return private_merchants(rows[rows["card"].factorize()[0] % 10 < 6], real, random)


def independent_columns(rows: Frame, real: Frame, random: Random) -> Frame:
    """Without ids."""
    return pd.DataFrame({name: random.permutation(rows[name].to_numpy()) for name in rows if name != "card"})


def a_cent_added(rows: Frame, real: Frame, random: Random) -> Frame:
    return real.assign(amount=real["amount"] + 0.01)


def noised_copy(rows: Frame, real: Frame, random: Random) -> Frame:
    """The real rows under new ids, with amounts moved by up to 2% and times by up to a minute."""
    return real.assign(
        card=real["card"].factorize()[0] + 10**9,
        amount=(real["amount"] * random.uniform(0.98, 1.02, len(real))).round(2),
        time=real["time"] + pd.to_timedelta(random.integers(-60, 60, len(real)), "s"),
    )


def copy_shifted_per_card(rows: Frame, real: Frame, random: Random) -> Frame:
    codes, cards = (copy := noised_copy(rows, real, random))["card"].factorize()
    return copy.assign(time=copy["time"] + pd.to_timedelta(random.integers(-(10**6), 10**6, len(cards))[codes], "s"))


def a_tenth_copied_with_noise(rows: Frame, real: Frame, random: Random) -> Frame:
    copy = noised_copy(rows, real, random)
    return pd.concat([rows[rows["card"].factorize()[0] % 10 > 0], copy[copy["card"] % 10 == 0]])


FAULTS: dict[Callable[[Frame, Frame, Random], Frame], str] = {
    tripled_amounts: "P1",
    flattened_amounts: "P1",
    evenly_spaced_gaps: "P2",
    uniform_timestamps: "time",
    shifted_hours: "time",
    permuted_merchants: "P3",
    broken_device_rings: "P3",
    permuted_labels: "downstream",
    copied_entities: "copying",
}
"""Each with the layer that is meant to catch it."""
