"""Ways to pass real entities off as synthetic ones. Each takes their rows, and leaves the ids to the caller."""

from collections.abc import Callable

import numpy as np
import pandas as pd

Frame, Roles, Random = pd.DataFrame, dict[str, str], np.random.Generator
Disguise = Callable[[Frame, Roles, Random], Frame]
_NOISE = 0.08


def _others(rows: Frame, roles: Roles) -> list[str]:
    return [name for name in rows if name not in (roles["entity"], roles["time"])]


def _has_only_dates(rows: Frame, roles: Roles) -> bool:
    times = rows[roles["time"]]
    return bool((times == times.dt.normalize()).all())


def _noised(rows: Frame, roles: Roles, random: Random) -> Frame:
    amounts = rows[roles["amount"]] * random.lognormal(0, _NOISE, len(rows))
    return rows.assign(**{roles["amount"]: amounts.round(2)})


def _jittered(rows: Frame, roles: Roles, random: Random) -> Frame:
    """By about ten minutes. Dates stay."""
    seconds = 0 if _has_only_dates(rows, roles) else random.normal(0, 600, len(rows)).round()
    return rows.assign(**{roles["time"]: rows[roles["time"]] + pd.to_timedelta(seconds, "s")})


def _shifted(rows: Frame, roles: Roles, random: Random) -> Frame:
    """Each entity by up to 30 days."""
    codes, entities = pd.factorize(rows[roles["entity"]])
    days = random.uniform(-30, 30, len(entities))[codes]
    shift = pd.to_timedelta(days, "D").round("D" if _has_only_dates(rows, roles) else "s")
    return rows.assign(**{roles["time"]: rows[roles["time"]] + shift})


def _with_new_times(rows: Frame, roles: Roles, random: Random, *, in_order: bool) -> Frame:
    entity, time = roles["entity"], roles["time"]
    drawn = rows.assign(**{time: random.permutation(rows[time])})
    if not in_order:
        return drawn
    return rows.sort_values([entity, time]).assign(**{time: drawn.sort_values([entity, time])[time].to_numpy()})


def _made_anew(rows: Frame, names: list[str], random: Random) -> Frame:
    return rows.assign(**{name: random.permutation(rows[name].to_numpy()) for name in names})


def new_ids_only(rows: Frame, roles: Roles, random: Random) -> Frame:
    return rows


def noise_on_amounts_and_times(rows: Frame, roles: Roles, random: Random) -> Frame:
    return _jittered(_noised(rows, roles, random), roles, random)


def noise_and_shifted_times(rows: Frame, roles: Roles, random: Random) -> Frame:
    return _shifted(noise_on_amounts_and_times(rows, roles, random), roles, random)


def noise_shifted_times_and_a_third_dropped(rows: Frame, roles: Roles, random: Random) -> Frame:
    return noise_and_shifted_times(rows[random.random(len(rows)) > 1 / 3], roles, random)


def noise_and_new_times_in_order(rows: Frame, roles: Roles, random: Random) -> Frame:
    return _with_new_times(_noised(rows, roles, random), roles, random, in_order=True)


def scrambled_order(rows: Frame, roles: Roles, random: Random) -> Frame:
    return _with_new_times(rows, roles, random, in_order=False)


def noise_and_scrambled_order(rows: Frame, roles: Roles, random: Random) -> Frame:
    return scrambled_order(_noised(rows, roles, random), roles, random)


def one_column_kept_in_order(rows: Frame, roles: Roles, random: Random) -> Frame:
    """The category with the most values, or else the amount."""
    merchant = roles.get("merchant")
    kept = merchant if merchant and rows[merchant].nunique() > len(rows) / 100 else roles["amount"]
    rows = _with_new_times(rows, roles, random, in_order=True)
    return _made_anew(rows, [name for name in _others(rows, roles) if name != kept], random)


def only_shifted_times_kept(rows: Frame, roles: Roles, random: Random) -> Frame:
    return _made_anew(_shifted(rows, roles, random), _others(rows, roles), random)


def renamed_scaled_and_shifted(rows: Frame, roles: Roles, random: Random) -> Frame:
    """Categories get new names, and amounts are in another currency."""
    names = [roles[role] for role in ("merchant", "country", "payment_method") if role in roles]
    rows = rows.assign(**{name: "new " + rows[name].astype(str) for name in names})
    return _shifted(rows.assign(**{roles["amount"]: (rows[roles["amount"]] * 1.37).round(2)}), roles, random)


DISGUISES: list[Disguise] = [
    new_ids_only,
    noise_on_amounts_and_times,
    noise_and_shifted_times,
    noise_shifted_times_and_a_third_dropped,
    noise_and_new_times_in_order,
    scrambled_order,
    noise_and_scrambled_order,
    one_column_kept_in_order,
    only_shifted_times_kept,
    renamed_scaled_and_shifted,
]


def planted(disguise: Disguise, real: Frame, others: Frame, roles: Roles, share: float, random: Random) -> Frame:
    """A table in which `share` of the entities are real ones in disguise, and the rest come from `others`.

    All get new ids, devices and addresses, so that no identifier gives a copy away.
    """
    entity = roles["entity"]

    def some(rows: Frame, part: float) -> Frame:
        entities = rows[entity].unique()
        return rows[rows[entity].isin(random.permutation(entities)[: round(part * len(entities))])]

    pieces = {"copy": some(disguise(real, roles, random), share), "other": some(others, 1 - share)}
    table = pd.concat([rows.assign(**{entity: side + rows[entity].astype(str)}) for side, rows in pieces.items()])
    names = [roles[role] for role in ("entity", "device", "ip") if role in roles]
    return table.assign(**{name: "new_" + pd.factorize(table[name])[0].astype(str).astype(object) for name in names})
