"""Every query that a fit may ask, and its share of the budget. They follow from the declarations alone.

A query that is not needed, such as the hours of a table of dates, is not asked, and its share is not spent.
"""

from .declared import PLACE, Declared

TEAM, GRID = "the team's rules", "further rules"
TAILS = {rules: f"the busiest people under {rules}" for rules in (TEAM, GRID)}
_OF_TOTALS = {TEAM: 0.17, TAILS[TEAM]: 0.08, GRID: 0.23, TAILS[GRID]: 0.12}

# The model's queries divide the rest by these weights.
_TIMES = {
    "people": 0.6, "tick": 0.2, "sizes": 11, "trend": 1.5, "weekdays": 0.5, "hours": 1, "days of the month": 0.5,
    "starts": 2, "lives": 3, "quick rows": 3, "gaps": 8,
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


def query(what: str, column: str) -> str:
    """The name of a query about one column."""
    return f"{what} of {column}"


def shares_of(declared: Declared, *, calibrate: bool) -> dict[str, float]:
    """Each query's share of the budget. They add up to 1."""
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
    return {name: per_weight * weight for name, weight in weights.items()} | of_totals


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
