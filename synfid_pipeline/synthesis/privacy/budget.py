"""Every query that a fit may ask, and its share of the budget. They follow from the declarations and the rules.

A query that is not needed, such as the hours of a table of dates, is not asked, and its share is not spent.
"""

from collections.abc import Collection

from .declared import PLACE, Declared

TEAM, GRID, BUSIEST = "the team's rules", "further rules", "the busiest people"
_OF_TOTALS = {TEAM: 0.25, GRID: 0.23, BUSIEST: 0.12}

# The model's queries divide the rest by these weights.
_TIMES = {
    "people": 0.6, "tick": 0.2, "sizes": 11, "trend": 1.5, "weekdays": 0.5, "hours": 1, "days of the month": 0.5,
    "starts": 3.5, "lives": 3, "sessions": 1.5, "gaps": 8,
}  # fmt: skip
_LABEL = {"classes": 1, "rare shares": 5, "order of classes": 2}
_SERIES = {"series": 2, "openings": 0.5, "due days": 1.5, "delays": 0.5, "persistences": 0.5}
_AMOUNT = {"steps": 0.4, "magnitudes": 4, "sources": 1, "levels": 4, "spreads": 1, "residuals": 4}
_NUMBER = {"constancy": 0.2, "steps": 0.2, "magnitudes": 0.6, "sources": 0.6, "codes": 0.8}
_ACCOUNT_AGE = {"waits": 1}
_CATEGORY = {"constancy": 0.2, "values": 0.8, "sources": 0.8, "codes": 0.8}
_IDENTIFIER = {"constancy": 0.2, "sharing": 0.4, "sources": 2}
_WITHOUT_A_ROLE = 0.5
_MOST_FOR_COLUMNS = 20
"""All columns but the amount together get no more, however many they are."""
_FOR_A_RULED_COLUMN, _MOST_FOR_RULED_COLUMNS = 0.025, 0.1
"""The further share for each column that the team's rules read, and for all of them together. Calibration chooses
among histories, and so cannot mend a chance that all long ones share. The model must have it right."""
_OF_RULED_COLUMNS = ("sources", "codes", "waits")
"""The queries that divide it."""


def query(what: str, column: str) -> str:
    """The name of a query about one column."""
    return f"{what} of {column}"


def shares_of(declared: Declared, *, calibrate: bool, ruled: Collection[str] = ()) -> dict[str, float]:
    """Each query's share of the budget. They add up to 1.

    Args:
        ruled: The columns that the calibrated ones among the team's rules name. A derived one gets nothing.
    """
    weights: dict[str, float] = dict(_TIMES)
    if declared.column("label"):
        weights |= _LABEL
    if declared.series:
        weights |= _SERIES

    of_columns: dict[str, float] = {}
    for name in declared.drawn:
        if name == declared.column("amount"):
            weights |= {query(what, name): weight for what, weight in _AMOUNT.items()}
        else:
            of_columns |= _weights_of_column(declared, name)
    thinning = _MOST_FOR_COLUMNS / max(sum(of_columns.values()), _MOST_FOR_COLUMNS)
    weights |= {name: thinning * weight for name, weight in of_columns.items()}

    # The totals for calibration have fixed shares, and the model's queries divide the rest.
    of_totals = _OF_TOTALS if calibrate else {}
    per_weight = (1 - sum(of_totals.values())) / sum(weights.values())
    shares = {name: per_weight * weight for name, weight in weights.items()} | of_totals

    # All queries give up the same part of their share for the columns that the rules read.
    further = _further_shares(declared, ruled)
    kept = 1 - sum(further.values())
    return {name: kept * share + further.get(name, 0) for name, share in shares.items()}


def _further_shares(declared: Declared, ruled: Collection[str]) -> dict[str, float]:
    """By query, for the `ruled` columns. The amount has a large share anyway."""
    drawn_as = {PLACE if name in declared.place else name for name in ruled}
    columns = [name for name in declared.drawn if name in drawn_as and name != declared.column("amount")]
    for_each = min(_FOR_A_RULED_COLUMN, _MOST_FOR_RULED_COLUMNS / max(len(columns), 1))
    further: dict[str, float] = {}
    for name in columns:
        asked = _weights_of_column(declared, name)
        queries = [query(what, name) for what in _OF_RULED_COLUMNS if query(what, name) in asked]
        further |= dict.fromkeys(queries, for_each / len(queries))
    return further


def _weights_of_column(declared: Declared, name: str) -> dict[str, float]:
    """By query, for any column but the amount. They follow from its kind, and from whether it has a role."""
    if declared.is_number(name):
        weights = _NUMBER
    elif declared.kind(name) == "category":
        weights = _CATEGORY
    else:
        weights = _IDENTIFIER
    if name == PLACE:  # Its common squares are sought as well as its common exact places.
        weights = weights | {"squares": weights["values"]}
    if name == declared.column("account_age"):
        weights = weights | _ACCOUNT_AGE
    factor = 1 if name in (*declared.roles.values(), PLACE) else _WITHOUT_A_ROLE
    return {query(what, name): factor * weight for what, weight in weights.items()}
