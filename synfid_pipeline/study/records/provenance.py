"""What a summary was made from, as hashes, so that two summaries can say why they differ.

A table's *ingredients* are the hashes of what it is read from, by name. `Work` holds the project's settings, rules and
inputs, and says which partitions, each a generator and a seed, are finished.
"""

import hashlib
from collections.abc import Callable
from importlib.metadata import version

import pyarrow as pa

from ...config.method import Method
from ...results.summary import Provenance
from ...store.entries import digest
from ...tables.events import Events
from ..inputs import Ingredients
from ..step import Work
from ..steps.real import real_events
from ..steps.synthetic import synthetic_events

VERSION = version("synfid")
_CONTENTS = ("the real file", "the holdout file", "the generator's file", "the command's output")
"""The names under which a table's ingredients hold the hash of its content."""


def _hash(ingredients: Ingredients, read: Callable[[], Events | None]) -> str | None:
    """The hash that stands for a table: of its file, or of a reference generator's name and seed.

    A table in memory has no `ingredients`, and is hashed as `read` gives it. None if that gives no table.
    """
    if ingredients:
        return next((ingredients[name] for name in _CONTENTS if name in ingredients), digest(ingredients))
    events = read()
    if events is None:
        return None
    table = events.to_arrow().replace_schema_metadata()
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_table(table)
    return hashlib.sha256(sink.getvalue()).hexdigest()


def _read_options(ingredients: Ingredients) -> Ingredients:
    """Those of a table's ingredients that say how it is read, rather than what it holds."""
    return {name: value for name, value in ingredients.items() if name.startswith("how ")}


def provenance(work: Work) -> Provenance:
    """The hashes of the real table, the holdout, each rule, each setting and each finished partition's table."""
    inputs = work.inputs
    settings = work.method.model_dump(mode="json", include=set(Method.model_fields))
    settings |= _read_options(inputs.real_ingredients() | inputs.holdout_ingredients())
    tables: dict[str, dict[str, str | None]] = {}  # By generator and seed.
    for partition in work.outcomes.finished:
        ingredients = inputs.synthetic_ingredients(partition)
        table_hash = _hash(ingredients, lambda: synthetic_events.get(work.on(partition)))  # noqa: B023 (called at once)
        tables.setdefault(partition.generator, {})[str(partition.seed)] = table_hash
        settings[f"how {partition.generator} is read"] = list(_read_options(ingredients).values())
    return Provenance(
        synfid=VERSION,
        real=_hash(inputs.real_ingredients(), lambda: real_events.get(work)),
        holdout=_hash(inputs.holdout_ingredients(), lambda: inputs.holdout(real_events.get(work))),
        rules={rule.name: rule.when.key for rule in work.rules.active},
        settings={name: digest(value) for name, value in settings.items()},
        inputs=tables,
    )
