"""The rule language as its documentation reads, row by row, sharing no code with the engine."""

import ast
import math
import operator
import statistics
from datetime import datetime, timedelta
from decimal import ROUND_FLOOR, ROUND_HALF_UP, Decimal
from functools import cache
from zoneinfo import ZoneInfo

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: operator.mod,
}
COMPARISONS = {
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


def parse(text):
    return ast.parse(text, mode="eval").body


def quantile(values, level):
    ranked, position = sorted(values), level * (len(values) - 1)
    return ranked[math.floor(position)] + position % 1 * (ranked[math.ceil(position)] - ranked[math.floor(position)])


def kilometres(*degrees):
    lat1, lon1, lat2, lon2 = map(math.radians, degrees)
    ends = [
        (math.cos(a) * math.cos(b), math.cos(a) * math.sin(b), math.sin(a)) for a, b in ((lat1, lon1), (lat2, lon2))
    ]
    return 2 * 6371 * math.asin(math.dist(*ends) / 2)


def spelt(value):
    return value if isinstance(value, str) else str(int(value)) if value == int(value) else repr(value)


def on_paper(value, digits, rounding):
    return float(Decimal(f"{value:.14g}").quantize(Decimal(1).scaleb(-digits), rounding))


ON_THE_CLOCK = {"hour": lambda clock: clock.hour, "weekday": datetime.weekday, "day": lambda clock: clock.day}
NULL_IF_ANY_IS = {
    "abs": abs,
    "km": kilometres,
    "floor": lambda x: on_paper(x, 0, ROUND_FLOOR),
    "round": lambda x, digits=0: on_paper(x, digits, ROUND_HALF_UP),
    "log": lambda x: math.log(x) if x > 0 else None,
    "lower": lambda x: spelt(x).lower(),
    "left": lambda x, n: spelt(x)[:n],
    "length": lambda x: len(spelt(x)),
    "startswith": lambda x, s: spelt(x).startswith(spelt(s)),
    "endswith": lambda x, s: spelt(x).endswith(spelt(s)),
    "contains": lambda x, s: spelt(s) in spelt(x),
}
STATISTICS = {"mean": statistics.mean, "min": min, "max": max, "std": statistics.stdev, "median": statistics.median}


def key_pairs(tree):
    """(on their row, on ours) for each part of a key."""
    if isinstance(tree, ast.List):
        return [pair for item in tree.elts for pair in key_pairs(item)]
    return list(zip(tree.keys, tree.values, strict=True)) if isinstance(tree, ast.Dict) else [(tree, tree)]


class Oracle:
    """`rows` are dicts in the order that history follows; times are seconds, and None is null.

    `file` is the rule file that holds the lists, features and other rules.
    """

    def __init__(self, rows, rule, file=None, timezone="UTC"):
        self.rows, self.when, self.file, self.timezone = rows, parse(rule["when"]), file or {}, timezone
        self.clocks = [datetime.fromtimestamp(row["time"], ZoneInfo(timezone)) for row in rows]
        self.value, self.other = cache(self.value), cache(self.other)
        self.options = {
            "by": key_pairs(parse(str(rule.get("by", ["entity"])).replace("'", ""))),
            "window": rule.get("window", "all"),
            "where": rule.get("where") and parse(rule["where"]),
            "last": rule.get("last", "all"),
            "past": False,
        }

    def values(self):
        return [self.value(self.when, i) for i in range(len(self.rows))]

    def triggered(self):
        return {row["entity"] for row, value in zip(self.rows, self.values(), strict=True) if value}

    def other(self, kind, name):
        rules = {rule["name"]: rule for rule in self.file["rules"]}
        rule = rules[name] if kind == "rule" else {"when": self.file["features"][name]}
        return Oracle(self.rows, rule, self.file, self.timezone).values()

    def value(self, node, i):
        match node:
            case ast.Constant() | ast.List() | ast.UnaryOp(op=ast.USub()):
                return ast.literal_eval(node)
            case ast.Name(id=name) if name in self.file.get("lists", ()):
                return self.file["lists"][name]
            case ast.Name(id=name):
                return self.rows[i][name] if name in self.rows[i] else self.other("feature", name)[i]
            case ast.UnaryOp():
                return None if (inner := self.value(node.operand, i)) is None else not inner
            case ast.IfExp():
                return self.value(node.body if self.value(node.test, i) else node.orelse, i)
            case ast.BoolOp():
                parts, decisive = [self.value(part, i) for part in node.values], isinstance(node.op, ast.Or)
                return decisive if decisive in parts else None if None in parts else not decisive
            case ast.BinOp():
                a, b = self.value(node.left, i), self.value(node.right, i)
                undefined = None in (a, b) or (b == 0 and isinstance(node.op, ast.Div | ast.Mod))
                return None if undefined else ARITHMETIC[type(node.op)](a, b)
            case ast.Compare():
                sides = [self.value(side, i) for side in (node.left, *node.comparators)]
                parts = list(map(self.compare, node.ops, sides, sides[1:]))
                return False if False in parts else None if None in parts else True
        return self.call(node, i)

    @staticmethod
    def compare(op, a, b):
        if a is None or b is None:
            return None
        if isinstance(op, ast.In | ast.NotIn):
            return (a in b) == isinstance(op, ast.In)
        return COMPARISONS[type(op)](a, a if not isinstance(a, str) and math.isclose(a, b, rel_tol=1e-12) else b)

    def call(self, node, i):
        name, values = node.func.id, [self.value(argument, i) for argument in node.args]
        if name in ON_THE_CLOCK:
            return ON_THE_CLOCK[name](self.clocks[i])
        if name in NULL_IF_ANY_IS:
            return None if None in values else NULL_IF_ANY_IS[name](*values)
        if name == "is_null":
            return None in values
        if name == "coalesce":
            return next((value for value in values if value is not None), None)
        if name == "rule":
            return bool(self.other("rule", *values)[i])
        return None if (window := self.window(node, i)) is None else self.aggregate(name, node.args, window, i)

    def aggregate(self, name, arguments, window, i):
        if name == "count":
            return len(window)
        if name in ("previous", "since_previous", "since_first"):
            if not (seen := window[:1] if name == "since_first" else [j for j in window if j < i]):
                return None
            return self.value(*arguments, seen[-1]) if arguments else self.rows[i]["time"] - self.rows[seen[-1]]["time"]
        values = [value for j in window if (value := self.value(arguments[0], j)) is not None]
        if name in ("sum", "distinct"):
            return math.fsum(values) if name == "sum" else len(set(values))
        if len(values) < (2 if name == "std" else 1):
            return None
        return quantile(values, arguments[1].value) if name == "quantile" else STATISTICS[name](values)

    def earliest(self, window, i):
        if window == "all":
            return -math.inf
        if window[0].isdigit():
            return self.rows[i]["time"] - int(window[:-1]) * UNITS[window[-1]]
        clock = self.clocks[i]
        back = {"day": 0, "week": clock.weekday(), "month": clock.day - 1}[window]
        return (clock.replace(hour=0, minute=0, second=0, fold=0) - timedelta(back)).timestamp()

    def window(self, node, i):
        options, now = dict(self.options), self.rows[i]["time"]
        for keyword in node.keywords:
            name, own = keyword.arg, keyword.value
            options[name] = key_pairs(own) if name == "by" else own if name == "where" else own.value
        if None in (key := [self.value(ours, i) for _, ours in options["by"]]):
            return None
        earliest = self.earliest(options["window"], i)
        rows = [
            j
            for j, other in enumerate(self.rows)
            if earliest <= other["time"] <= now
            and not (options["past"] and other["time"] == now)
            and [self.value(theirs, j) for theirs, _ in options["by"]] == key
            and (options["where"] is None or self.value(options["where"], j))
        ]
        return rows if options["last"] == "all" else [j for j in rows if j <= i][-options["last"] :]
