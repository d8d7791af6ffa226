"""The unit of the quantity that a rule's threshold is on.

A `Node` is that quantity's expression: an operation `op` on its `args`.
"""

from ...engine.nodes import ORDERINGS, Node

_PLAIN = "plain number"
_FIXED = {
    "count": "rows",
    "distinct": "distinct values",
    "since_previous": "seconds",
    "since_first": "seconds",
    "km": "km",
    "hour": "hour of the day",
    "weekday": "day of the week",
    "day": "day of the month",
    "length": "characters",
}
_LIKE_ARGUMENTS = (
    "sum", "mean", "min", "max", "std", "median", "quantile", "previous", "abs", "floor", "round", "coalesce", "+", "-",
)  # fmt: skip
_CONDITIONS = ("rule", "and", "or", "not", "in", "==", "!=", "is_null", *ORDERINGS)


def unit_of(node: Node) -> str:
    """The unit of an expression, such as "rows" or "seconds". A column's is unknown, so it goes by its name."""
    if node.op in _FIXED:
        return _FIXED[node.op]
    if node.op == "column":
        return str(node.value)
    if node.op in ("sum", "mean") and node.args[0].op in _CONDITIONS:
        return "rows" if node.op == "sum" else "share of rows"
    if node.op in _LIKE_ARGUMENTS:
        return next((unit for unit in map(unit_of, node.args) if unit != _PLAIN), _PLAIN)
    if node.op == "/":
        above, below = map(unit_of, node.args)
        if _PLAIN not in (above, below):
            return "times" if above == below else f"{above} / {below}"
    return _PLAIN
