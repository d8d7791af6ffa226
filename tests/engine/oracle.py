"""The rule language as its documentation reads, row by row, sharing no code with the engine."""

import ast
import math
import operator
import statistics
from datetime import UTC, datetime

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


class Oracle:
    """`rows` are dicts in the order that history follows; times are seconds, and None is null."""

    def __init__(self, rows, rule):
        self.rows, self.when = rows, parse(rule["when"])
        self.options = {
            "by": rule.get("by", ["entity"]),
            "window": rule.get("window", "all"),
            "where": rule.get("where") and parse(rule["where"]),
            "past": False,
        }

    def values(self):
        return [self.value(self.when, i) for i in range(len(self.rows))]

    def triggered(self):
        return {row["entity"] for row, value in zip(self.rows, self.values(), strict=True) if value}

    def value(self, node, i):
        match node:
            case ast.Constant() | ast.List() | ast.UnaryOp(op=ast.USub()):
                return ast.literal_eval(node)
            case ast.Name():
                return self.rows[i][node.id]
            case ast.UnaryOp():
                return None if (inner := self.value(node.operand, i)) is None else not inner
            case ast.BoolOp():
                parts, decisive = [self.value(part, i) for part in node.values], isinstance(node.op, ast.Or)
                return decisive if decisive in parts else None if None in parts else not decisive
            case ast.BinOp():
                a, b = self.value(node.left, i), self.value(node.right, i)
                undefined = None in (a, b) or (b == 0 and isinstance(node.op, ast.Div | ast.Mod))
                return None if undefined else ARITHMETIC[type(node.op)](a, b)
            case ast.Compare():
                return self.compare(node.ops[0], self.value(node.left, i), self.value(node.comparators[0], i))
        return self.call(node, i)

    @staticmethod
    def compare(op, a, b):
        if a is None or b is None:
            return None
        if isinstance(op, ast.In | ast.NotIn):
            return (a in b) == isinstance(op, ast.In)
        return COMPARISONS[type(op)](a, a if not isinstance(a, str) and math.isclose(a, b, rel_tol=1e-12) else b)

    def call(self, node, i):
        name, clock = node.func.id, datetime.fromtimestamp(self.rows[i]["time"], UTC)
        if name in ("hour", "weekday"):
            return clock.hour if name == "hour" else clock.weekday()
        if name in ("abs", "is_null", "km"):
            values = [self.value(argument, i) for argument in node.args]
            return (
                None in values
                if name == "is_null"
                else None
                if None in values
                else {"abs": abs, "km": kilometres}[name](*values)
            )
        if (window := self.window(node, i)) is None:
            return None
        if name == "count":
            return len(window)
        if name in ("previous", "since_previous", "since_first"):
            if not (seen := window[:1] if name == "since_first" else [j for j in window if j < i]):
                return None
            return (
                self.value(node.args[0], seen[-1]) if node.args else self.rows[i]["time"] - self.rows[seen[-1]]["time"]
            )
        values = [value for j in window if (value := self.value(node.args[0], j)) is not None]
        if name in ("sum", "distinct"):
            return math.fsum(values) if name == "sum" else len(set(values))
        if len(values) < (2 if name == "std" else 1):
            return None
        if name == "quantile":
            return quantile(values, node.args[1].value)
        return {"mean": statistics.mean, "min": min, "max": max, "std": statistics.stdev, "median": statistics.median}[
            name
        ](values)

    def window(self, node, i):
        options, row = dict(self.options), self.rows[i]
        for keyword in node.keywords:
            own = keyword.value
            options[keyword.arg] = (
                [n.id for n in own.elts] if keyword.arg == "by" else own if keyword.arg == "where" else own.value
            )
        if any(row[name] is None for name in options["by"]):
            return None
        length = math.inf if options["window"] == "all" else int(options["window"][:-1]) * UNITS[options["window"][-1]]
        return [
            j
            for j, other in enumerate(self.rows)
            if all(other[name] == row[name] for name in options["by"])
            and 0 <= row["time"] - other["time"] <= length
            and not (options["past"] and other["time"] == row["time"])
            and (options["where"] is None or self.value(options["where"], j))
        ]
