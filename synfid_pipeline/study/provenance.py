"""What a summary was made from, as hashes, so that two summaries can say why they differ."""

import hashlib
from collections.abc import Callable
from importlib.metadata import version

import pyarrow as pa

from ..config.method import Method
from ..results.summary import Provenance
from ..tables.events import Events
from .inputs import Ingredients
from .step import Work
from .steps.real import real_events
from .steps.synthetic import synthetic_events
from .store import digest

VERSION = version("synfid")
_CONTENTS = ("the real file", "the holdout file", "the generator's file", "the command's output")


def _hash(ingredients: Ingredients, read: Callable[[], Events | None]) -> str | None:
    """Of a project's file, or a reference's name and seed. A table in hand has no file, and is hashed as read."""
    if ingredients:
        return next((ingredients[name] for name in _CONTENTS if name in ingredients), digest(ingredients))
    if (events := read()) is None:
        return None
    table = events.to_arrow().replace_schema_metadata()
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), table.schema) as stream:
        stream.write_table(table)
    return hashlib.sha256(sink.getvalue()).hexdigest()


def provenance(work: Work) -> Provenance:
    inputs, tables = work.inputs, dict[str, dict[str, str | None]]()
    settings = work.method.model_dump(mode="json", include=set(Method.model_fields))
    readings = inputs.real_ingredients() | inputs.holdout_ingredients()
    settings |= {name: value for name, value in readings.items() if name.startswith("how ")}
    for partition in work.outcomes.finished:
        given = inputs.synthetic_ingredients(partition)
        own = _hash(given, lambda: synthetic_events.get(work.on(partition)))  # noqa: B023 (called at once)
        tables.setdefault(partition.generator, {})[str(partition.seed)] = own
        settings[f"how {partition.generator} is read"] = [v for name, v in given.items() if name.startswith("how ")]
    return Provenance(
        synfid=VERSION,
        real=_hash(inputs.real_ingredients(), lambda: real_events.get(work)),
        holdout=_hash(inputs.holdout_ingredients(), lambda: inputs.holdout(real_events.get(work))),
        rules={rule.name: rule.when.key for rule in work.rules.active},
        settings={name: digest(value) for name, value in settings.items()},
        inputs=tables,
    )
