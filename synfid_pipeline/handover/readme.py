"""What the receiver reads first."""

import re
from collections.abc import Collection, Mapping, Sequence

import jinja2

from ..results.decision import PROBE_FAMILIES
from ..results.handover import Manifest


def readme(
    manifest: Manifest,
    *,
    files: Collection[str],
    twins: Mapping[str, str],
    broken: Sequence[str],
    privacy: str,
    tolerance: float,
    entities: str,
) -> str:
    """The text of the handover's README.md, from the `manifest` that lists its table and rules.

    Args:
        files: The names of the folder's other files.
        twins: For each column that SQL cannot read in its real type, the one that it reads instead.
        broken: The invariants that the table breaks. Only those that the manifest lists are named.
        privacy: What may be said of the table's privacy.
        entities: `native`, or how the rows were given theirs: `learned`, `consecutive` or `shuffled`.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    # Users' text comes in only as names, each through one of these.
    environment.filters["code"] = _as_code
    environment.filters["listed"] = lambda names: ", ".join(map(_as_code, names))
    return environment.get_template("README.md.jinja").render(
        manifest=manifest,
        named=lambda status: [name for name in manifest.rules if manifest.rules[name] == status],
        families=[PROBE_FAMILIES[name] for name in manifest.unreliable],
        files=files,
        twins=twins,
        broken=[name for name in broken if name in manifest.invariants],
        breaks_others=any(name not in manifest.invariants for name in broken),
        privacy=privacy,
        tolerance=f"{100 * tolerance:g}%",
        entities=entities,
    )


def _as_code(name: str) -> str:
    """A name as a Markdown code span on one line, which nothing in it can end."""
    name = " ".join(name.split())
    fence = "`" * (1 + max(map(len, re.findall("`+", name)), default=0))
    return f"{fence} {name} {fence}" if "`" in name else f"`{name}`"
