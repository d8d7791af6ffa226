"""Types of value that several settings share."""

import re
from functools import cache
from typing import Annotated, Any, Literal
from zoneinfo import available_timezones

from pydantic import AfterValidator, BeforeValidator, Field

from ..errors import suggest

TimeUnit = Literal["s", "ms", "us", "ns", "m", "h", "d", "excel"]
Kind = Literal["identifier", "category", "number", "time", "text"]
NAMING_KINDS: tuple[Kind, ...] = ("identifier", "text")
"""The kinds whose values may name someone, so that none is written or shown."""
BlockMode = Literal["consecutive", "shuffled"]
Mode = Literal[BlockMode, "learned"]
Seed = Annotated[int, Field(ge=0, lt=2**63)]


def _safe_name(name: str) -> str:
    # Names become partition keys and file names, where Dagster would accept "../x".
    if not re.fullmatch(r"\w[\w.-]{0,79}", name) or ".." in name:
        raise ValueError(f"{name!r} is not a usable name: use up to 80 letters, digits, '_', '-' and '.'")
    return name


_zones = cache(available_timezones)  # It opens every zone's file.


def _known_zone(zone: str) -> str:
    if zone != "UTC" and zone not in _zones():
        raise ValueError(f"unknown time zone {zone!r}. {suggest(zone, sorted(_zones()))}")
    return zone


def as_list(given: Any) -> Any:
    """A single text or whole number as a list of one. Anything else stays as it is."""
    return [given] if isinstance(given, str | int) else given


Name = Annotated[str, AfterValidator(_safe_name)]
Zone = Annotated[str, AfterValidator(_known_zone)]
Texts = Annotated[list[str], BeforeValidator(as_list, json_schema_input_type=list[str] | str)]
OMITTED_IF_NONE = Field(exclude_if=lambda value: value is None)
"""For a new optional key. Summaries hold hashes of the dumped settings, so a new null would look like a user's edit."""
