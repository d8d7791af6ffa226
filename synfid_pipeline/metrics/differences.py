"""A degraded metric in words: which way it differs, and by how much."""

import numpy as np

from ..compiled import Floats
from ..results.scores import Difference
from .distances import jensen_shannon
from .metric import Metric

PERCENTILES = np.arange(5, 100, 5)
_DURATIONS = {"days": 86400, "hours": 3600, "minutes": 60}


def amount(value: float) -> str:
    """To three digits, or whole from 100."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"


def share(value: float) -> str:
    return f"{100 * value:,.0f}%" if abs(value) >= 0.0995 else f"{round(100 * value, 4) + 0.0:.2g}%"


def _in_unit(value: float, unit: str) -> str:
    if unit == "seconds":
        unit = next((name for name, length in _DURATIONS.items() if value >= 2 * length), unit)
        value /= _DURATIONS.get(unit, 1)
    return share(value) if unit == "share" else f"{amount(value)} {unit}".rstrip()


def of_rows(about: str, found: float, band: float) -> Difference:
    text = f"{share(found)} of {about}; chance gives up to {share(band)}."
    return Difference(
        about=about, direction="higher", text=text, form="number", unit="share", reference=[band], synthetic=[found]
    )


def difference(metric: Metric, reference: Floats, synthetic: Floats, band: float, against: str) -> Difference:
    """`against` names the reference."""
    if metric.two_sample:
        return of_rows(metric.about, synthetic[0], band)
    subject, gap = metric.about[0].upper() + metric.about[1:], metric.distance(reference, synthetic)
    beyond = f" The gap is {gap / band:.2g} times what noise allows." if gap < 99 * band else ""

    def found(text: str, direction: str = "different", form: str = "none", *sides: Floats) -> Difference:
        given = {"about": metric.about, "text": f"{subject} {text}", "direction": direction, "form": form}
        drawn = dict(zip(("reference", "synthetic"), map(list, sides or ([], [])), strict=True))
        return Difference.model_validate(given | drawn | {"unit": metric.unit})

    if np.isnan(synthetic).any():
        return found("cannot be measured: the table has no values for it.")
    if metric.distance is jensen_shannon:
        moved = share(np.abs(reference - synthetic).sum() / 2)
        text = f"differs: {moved} of the rows would need another value to match {against}.{beyond}"
        # Longer profiles are of users' categories, which are shown by rank.
        shown = np.argsort(-reference, kind="stable")[:24] if not metric.unit else slice(None)
        return found(text, "different", "shares", reference[shown], synthetic[shown])
    if metric.natural is None:
        return found(f"differs from {against}.{beyond}")
    form, at, which = "number", 0, ""
    if len(reference) > 1:
        centres = (np.arange(len(reference)) + 0.5) * 100 / len(reference)
        reference, synthetic = (np.interp(PERCENTILES, centres, own) for own in (reference, synthetic))
        apart, median = np.abs(synthetic - reference), len(PERCENTILES) // 2
        form, at = "percentiles", median if 2 * apart[median] >= apart.max() else int(apart.argmax())
        which = "its median is " if at == median else f"its {PERCENTILES[at]}th percentile is "
    reference, synthetic = metric.natural(reference), metric.natural(synthetic)
    one, other = _in_unit(reference[at], metric.unit), _in_unit(synthetic[at], metric.unit)
    if one == other:
        return found(f"differs from {against} in its tails.{beyond}", "different", form, reference, synthetic)
    direction = "higher" if synthetic[at] > reference[at] else "lower"
    text = f"is {direction}: {which}{other}, against {one} for {against}.{beyond}"
    return found(text, direction, form, reference, synthetic)
