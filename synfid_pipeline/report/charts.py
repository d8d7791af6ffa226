"""What a plot shows, as plain data. Equal charts give equal pictures, so a chart is its picture's key in the cache.

A *side* is the name of a series, such as `real`, `synthetic` or `control`. It decides the series' colour and dashes.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..results import Figure
from ..results.decision import Status


class Scale(NamedTuple):
    """One axis."""

    title: str
    percent: bool = False
    """The values are shares, and the ticks percentages."""
    log: bool = False
    limits: tuple[float, float] | None = None
    """By default, those of the values."""
    ticks: Mapping[float, str] | None = None
    """By default, round numbers."""


@dataclass(frozen=True)
class Lines:
    """A line for each side, broken where a value is missing."""

    x: Scale
    y: Scale
    places: Sequence[Figure]
    """The x of each value."""
    sides: Mapping[str, Sequence[Figure]]
    upright: float | None = None
    """A place on the x axis to mark."""

    @property
    def title(self) -> str:
        return f"{self.y.title}, by {self.x.title}"


@dataclass(frozen=True)
class Panels:
    """Line charts side by side, by their headings. It is too wide for a phone, so only notebooks get it."""

    title: str
    panels: Mapping[str, Lines]


@dataclass(frozen=True)
class Strips:
    """Small multiples above one another. They share the x axis, and each has its own y, from zero to its peak."""

    title: str
    x: Scale
    places: Sequence[Figure]
    strips: Mapping[str, Mapping[str, Sequence[Figure]]]
    """By heading and side."""


class Bar(NamedTuple):
    side: str
    value: Figure
    text: str
    """The value as it is written beside the bar."""
    band: Figure = None
    """The length of a whisker to each side of the bar's end."""


@dataclass(frozen=True)
class Bars:
    """Each bar stands between its side's name and its value, so that none needs a colour or an axis to be read."""

    title: str
    groups: Sequence[tuple[str, Sequence[Bar]]]
    """Each with its heading, which may be empty."""
    reach: float = 0
    """The axis goes at least this far, so that several charts can share one scale."""


class GapRow(NamedTuple):
    label: str
    gaps: Sequence[tuple[float, Status]]
    """(synthetic - real) / real and the status, of one rule or of all that have no row of their own."""
    tolerance: float | None
    """None where the row's rules do not share one."""
    text: str
    span: tuple[float, float] = (0, 0)
    """The worst gap in each direction."""


@dataclass(frozen=True)
class Gaps:
    """Rules' gaps, each on a strip that spans its tolerance."""

    title: str
    rows: Sequence[GapRow]


@dataclass(frozen=True)
class Ratios:
    """Gaps over their noise, as dots on a logarithmic axis with a line at 1."""

    title: str
    rows: Mapping[str, Mapping[str, Sequence[Figure]]]
    """By heading and series."""
    series: tuple[str, str]


@dataclass(frozen=True)
class Radar:
    """Four ratios on a logarithmic radius, clockwise from the top."""

    title: str
    arms: Mapping[str, Figure]


@dataclass(frozen=True)
class Timeline:
    """One entity's rows along time, each as a stem of its amount. The sequences have an item for each row."""

    title: str
    x: Scale
    y: Scale | None
    """None where there are no amounts, and all stems are equally tall."""
    places: Sequence[float]
    heights: Sequence[Figure]
    alerted: Sequence[bool]
    ringed: Sequence[bool]
    ring: str
    """What a ring around a row stands for."""


@dataclass(frozen=True)
class Ranking:
    """One figure for each of several things, as a bar under its name, on a scale that is fixed."""

    title: str
    limits: tuple[float, float]
    rows: Sequence[tuple[str, float, str]]
    """Each name, with its figure and how that is written."""
    marked: Collection[str] = ()
    """The names that get a cross."""


Chart = Lines | Panels | Strips | Bars | Gaps | Ratios | Radar | Timeline | Ranking
