"""Figures in words, and a degraded metric in words: which way it differs, and by how much.

A metric's *profile* is the numbers that it takes from one table. It is *degraded* if two tables' profiles lie further
apart than the *band*, the most that chance explains.
"""

from typing import NamedTuple

import numpy as np

from ...compiled import Floats
from ...results.scores import Difference
from .distances import jensen_shannon
from .metric import Metric

PERCENTILES = np.arange(5, 100, 5)
_SECONDS_IN = {"days": 86400, "hours": 3600, "minutes": 60}
_MOST_CATEGORIES = 24
"""How many of a column's categories are kept for its plot."""
_NO_CORRELATION = 0.02
"""A correlation nearer to 0 than this has no sign worth telling."""


def amount(value: float) -> str:
    """A number as text: to three digits, or whole from 100."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"


def share(value: float) -> str:
    """A share as a percentage: whole from 10%, and to two digits below."""
    percent = 100 * value
    if abs(value) >= 0.0995:  # Two digits would round it to 10%.
        return f"{percent:,.0f}%"
    return f"{round(percent, 4) + 0.0:.2g}%"  # Floating point's error reads as 0, and never as -0.


def duration(seconds: float) -> str:
    """Seconds in words, in the longest unit of which they make two, such as "315 days"."""
    for unit, length in _SECONDS_IN.items():
        if abs(seconds) >= 2 * length:
            return f"{amount(seconds / length)} {unit}"
    return "1 second" if amount(seconds) == "1" else f"{amount(seconds)} seconds"


def _in_unit(value: float, unit: str) -> str:
    if unit == "seconds":
        return duration(value)
    return share(value) if unit == "share" else f"{amount(value)} {unit}".rstrip()


def of_rows(about: str, observed: float, band: float) -> Difference:
    """A share of the rows, `observed`, that is beyond the `band` that chance gives. `about` follows "3% of"."""
    text = f"{share(observed)} of {about}; chance gives up to {share(band)}."
    return Difference(
        about=about, direction="higher", text=text, form="number", unit="share", reference=[band], synthetic=[observed]
    )


def difference(metric: Metric, reference: Floats, synthetic: Floats, band: float, against: str) -> Difference:
    """How a degraded metric differs, as a sentence and as figures to plot.

    Args:
        reference: The metric's profile of the real table or the control: one number, shares, or evenly spaced
            quantiles.
        synthetic: Its profile of the synthetic table.
        band: The largest distance between profiles that noise gives.
        against: What to call the reference.
    """
    if metric.two_sample:
        return of_rows(metric.about, synthetic[0], band)
    subject = metric.about[0].upper() + metric.about[1:]
    beyond = _beyond_noise(metric.distance(reference, synthetic), band)

    def worded(predicate: str, **plotted: object) -> Difference:
        """The result, with the metric's name and then `predicate` as its text, and these fields for a plot."""
        unplotted = {"direction": "different", "form": "none", "unit": metric.unit, "reference": [], "synthetic": []}
        return Difference.model_validate(
            unplotted | plotted | {"about": metric.about, "text": f"{subject} {predicate}"}
        )

    if np.isnan(synthetic).any():
        return worded("cannot be measured: the table has no values for it.")
    if metric.distance is jensen_shannon:
        moved = share(np.abs(reference - synthetic).sum() / 2)
        # Hours and weekdays have a unit and an order. Users' categories have neither, and are shown by rank.
        shown = slice(None) if metric.unit else np.argsort(-reference, kind="stable")[:_MOST_CATEGORIES]
        predicate = f"differs: {moved} of the rows would need another value to match {against}.{beyond}"
        return worded(predicate, form="shares", reference=list(reference[shown]), synthetic=list(synthetic[shown]))
    if metric.natural is None:
        return worded(f"differs from {against}.{beyond}")

    # Otherwise quote one figure of each side, in the unit that `natural` turns the profile back into.
    quoted = _quoted(reference, synthetic)
    reference, synthetic, unit = metric.natural(quoted.reference), metric.natural(quoted.synthetic), metric.unit
    lead = f"its {quoted.name} is " if quoted.name else ""
    if unit == "s²":  # Nobody can picture square seconds.
        reference, synthetic, unit = np.sqrt(reference), np.sqrt(synthetic), "seconds"
        lead = f"as a standard deviation, {lead}"
    plotted = {"form": quoted.form, "unit": unit, "reference": list(reference), "synthetic": list(synthetic)}

    real_figure, synthetic_figure = reference[quoted.position], synthetic[quoted.position]
    real_text, synthetic_text = _in_unit(real_figure, unit), _in_unit(synthetic_figure, unit)
    if real_text == synthetic_text:
        return worded(f"differs from {against} in its tails.{beyond}", **plotted)
    direction = "higher" if synthetic_figure > real_figure else "lower"
    comparative = _correlation_is(real_figure, synthetic_figure) if "correlation" in metric.about else direction
    predicate = f"is {comparative}: {lead}{synthetic_text}, against {real_text} for {against}.{beyond}"
    return worded(predicate, direction=direction, **plotted)


class _Quoted(NamedTuple):
    """Two profiles as they are plotted, and the figure in them that the sentence quotes."""

    form: str
    reference: Floats
    synthetic: Floats
    position: int = 0
    name: str = ""


def _quoted(reference: Floats, synthetic: Floats) -> _Quoted:
    """Both profiles, and which figure to quote: the median, unless another percentile differs over twice as much."""
    if len(reference) == 1:
        return _Quoted("number", reference, synthetic)
    # A profile has the means of equally likely slices. Each is taken as the percentile at its slice's centre.
    centres = (np.arange(len(reference)) + 0.5) * 100 / len(reference)
    reference = np.interp(PERCENTILES, centres, reference)
    synthetic = np.interp(PERCENTILES, centres, synthetic)

    apart, median = np.abs(synthetic - reference), len(PERCENTILES) // 2
    if 2 * apart[median] >= apart.max():
        return _Quoted("percentiles", reference, synthetic, median, "median")
    farthest = int(apart.argmax())
    return _Quoted("percentiles", reference, synthetic, farthest, f"{PERCENTILES[farthest]}th percentile")


def _correlation_is(real: float, synthetic: float) -> str:
    """The word: stronger, weaker or reversed. From -0.6 to -0.1 is higher as a number, but weaker."""
    if real * synthetic < 0 and min(abs(real), abs(synthetic)) >= _NO_CORRELATION:
        return "reversed"
    return "stronger" if abs(synthetic) > abs(real) else "weaker"


def _beyond_noise(gap: float, band: float) -> str:
    """A sentence, after a space, on how many times the band the gap is. Empty where that is too large to mean much."""
    if not gap < 99 * band:
        return ""
    times = f"{gap / band:.2g}"
    return " The gap is only just beyond noise." if times == "1" else f" The gap is {times} times what noise allows."
