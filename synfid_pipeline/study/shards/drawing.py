"""Draws a large table part by part, and writes it as Parquet parts. The parts share their merchants, devices and so on.

First each part is drawn and calibrated, as the model's numbers. Then all parts' identifiers are named at once, so
that a shared one has one name and no two have the same. Then each part is decoded.

`Fitted` is the model. A column's *codec* turns the model's numbers into cells. One with a `form` makes new values up,
each in one of that form's *styles*, and none among the real values that the form has `blocked`.
"""

import math
import shutil
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ...config.method import Method
from ...schema.forms.blocked import Blocked
from ...schema.forms.identifiers import IdentifierForm
from ...streams import seeded
from ...synthesis.codecs.values import TextCodec
from ...synthesis.decoding import Drawn, Names, decode, entity_styles, row_keys
from ...synthesis.drawing import Draw, Population
from ...synthesis.fitted import Fitted
from ...tables.events import Events
from ...tables.exporting import as_source
from ..making import KEPT_ONE_IN, Maker
from . import files
from .budget import check_disk, rows_per_shard, width_of
from .progress import unfinished
from .running import Local, one_ahead
from .table import Shards

_DISK_BYTES_PER_CELL = 16
"""The model's numbers and the Parquet parts."""
_ENTITIES = "entities"


def entities_per_part(fitted: Fitted, real: Events, method: Method) -> int:
    """How many entities a part keeps, so that the larger pool from which calibration picks them is about a shard."""
    rows = rows_per_shard(method, width_of(real)) / KEPT_ONE_IN
    return max(1, int(rows * fitted.entities / max(fitted.rows, 1)))


def avoiding_all(fitted: Fitted, real: Shards) -> Fitted:
    """A model that was fitted on a sample, with its new identifiers kept off those of the whole real table too."""
    entity = fitted.entity_part or real.method.columns["entity"]
    codecs = {**fitted.codecs, **fitted.row_keys, entity: fitted.entity}
    # Columns such as a payee, which may hold an entity's id. A codec marks that by the style -1.
    naming_entities = [name for name, codec in fitted.codecs.items() if -1 in codec.styles]

    # Each identifier's distinct real values, shard by shard.
    wanted = {name for name, codec in codecs.items() if isinstance(codec.form, IdentifierForm)}
    values: dict[str, list[pa.Array]] = {name: [] for name in wanted}
    for events in real:
        for name in wanted & {real.method.columns["entity"], *events.columns}:
            values[name].append(events.column(name).categories.compact().text)

    def widened(name: str, codec: TextCodec) -> TextCodec:
        if not values.get(name) or not isinstance(codec.form, IdentifierForm):
            return codec
        # The entity and the columns that name entities must avoid each other's real values too.
        avoided = [name]
        if name == entity:
            avoided += naming_entities
        elif name in naming_entities:
            avoided.append(entity)
        texts = [text for column in avoided for text in values.get(column, [])]
        blocked = Blocked.of(pc.unique(pa.chunked_array(texts)), codec.form.blocked.salt)
        return codec.model_copy(update={"form": codec.form.model_copy(update={"blocked": blocked})})

    return fitted.model_copy(
        update={
            "entity": widened(entity, fitted.entity),
            "codecs": {name: widened(name, codec) for name, codec in fitted.codecs.items()},
            "row_keys": {name: widened(name, codec) for name, codec in fitted.row_keys.items()},
        }
    )


@dataclass(frozen=True)
class Parts:
    """A table that is drawn in parts. Given the same `folder`, a stopped run goes on, and ends with the same table."""

    maker: Maker
    fitted: Fitted
    entities: int
    per_part: int
    folder: Path
    metadata: dict[str, str]
    """For each Parquet file."""

    @property
    def count(self) -> int:
        return math.ceil(self.entities / self.per_part)

    @property
    def paths(self) -> list[Path]:
        return [self.folder / "parts" / f"part-{number:05}.parquet" for number in range(self.count)]

    def write(self) -> list[Path]:
        """Make the parts that are missing, and give the paths of all."""
        if all(map(Path.exists, self.paths)):
            return self.paths
        self.folder.mkdir(parents=True, exist_ok=True)
        drawn = [self._drawn_file(number) for number in range(self.count)]
        rows = self.entities * self.fitted.rows / self.fitted.entities
        cells = rows * (len(self.fitted.columns.designs) + 2)  # With the entity and the time.
        share_to_draw = np.mean([not path.exists() for path in drawn])
        check_disk(self.folder, _DISK_BYTES_PER_CELL * cells * share_to_draw)

        # One after another, since the first entity to use a shared value can settle what goes with it.
        population = Population(self.fitted, self.entities / self.fitted.entities, seeded(self.maker.seed, "world"))
        with closing(one_ahead(partial(self._pool, population), unfinished(drawn))) as pools:
            Local().each("Drawing histories", lambda number: self._keep(number, next(pools)), drawn)
        self._name()
        Local().each("Writing the parts", self._decode, self.paths)
        shutil.rmtree(self.folder / "work")
        return self.paths

    def _drawn_file(self, number: int) -> Path:
        return self.folder / "work" / f"drawn-{number:05}.arrow"

    def _state_file(self, number: int) -> Path:
        return self.folder / "work" / f"state-{number:05}.arrow"

    def _names_files(self, column: str) -> list[Path]:
        return files.numbered(self.folder / "work", f"names-{self._named_columns.index(column)}", self.count)

    @property
    def _named_columns(self) -> list[str]:
        """Whatever gets made-up values: the entities, and columns, whose prefix keeps any name apart from those."""
        made_up = [name for name, codec in self.fitted.codecs.items() if codec.form]
        return [_ENTITIES, *(f"column {name}" for name in (*made_up, *self.fitted.row_keys))]

    def _entities_of(self, number: int) -> int:
        """A part's number of entities. The first parts take one more each, if they do not divide evenly."""
        return self.entities // self.count + (number < self.entities % self.count)

    def _maker_of(self, number: int) -> Maker:
        """What draws and calibrates one part: with a seed of its own, and without reporting its progress."""
        seed = int(seeded(self.maker.seed, "part", number).integers(2**31))
        return replace(self.maker, seed=seed, progress=lambda *_: None)

    def _pool(self, population: Population, number: int) -> Draw:
        """Draw the entities that a part chooses from, and write the state from which the next part goes on."""
        if number:
            population.go_on_from(files.read_table(self._state_file(number - 1))[0].to_pylist())
        pool = self._maker_of(number).pool_for_part(self.fitted, population, self._entities_of(number))
        files.write_table(self._state_file(number), pa.table({"state": pa.array(population.state, pa.large_binary())}))
        return pool

    def _keep(self, number: int, pool: Draw) -> None:
        """Calibrate a part, and write it as the model's numbers."""
        drawn = self._maker_of(number).part(pool, self._entities_of(number))
        table = pa.table([drawn.time, *drawn.values.values()], list(map(str, range(1 + len(drawn.values)))))
        files.write_table(self._drawn_file(number), table, {"sizes": drawn.sizes.tolist(), "names": list(drawn.values)})
        self.maker.progress("Drawing histories", (number + 1) / self.count)

    def _drawn(self, number: int, names: Sequence[str | None] | None = None) -> Drawn:
        """A part as the model gave it, with only these of its columns, or all."""
        path = self._drawn_file(number)
        about = files.read_about(path)
        wanted = [name for name in about["names"] if names is None or name in names]
        # The file has the time, and then the columns in the order of their names.
        positions = [1 + about["names"].index(name) for name in wanted]
        reader = pa.ipc.open_file(str(path), options=pa.ipc.IpcReadOptions(included_fields=[0, *positions]))
        time, *values = map(np.array, reader.read_all().columns)
        return Drawn(np.array(about["sizes"], np.int64), time, dict(zip(wanted, values, strict=True)))

    def _name(self) -> None:
        """Write each part's new identifiers, one column at a time."""
        for column in self._named_columns:
            paths = self._names_files(column)
            if not all(map(Path.exists, paths)):
                texts, positions = self._new_values(column, seeded(self.maker.seed, "names", column))
                for path, of_part in zip(paths, positions, strict=True):
                    files.write_table(path, pa.table({"text": texts.take(of_part)}))

    def _new_values(self, column: str, random: np.random.Generator) -> tuple[pa.Array, list[np.ndarray]]:
        """The whole table's new values of one column, and for each part the positions of those that it needs."""
        fitted, name, parts = self.fitted, column.removeprefix("column "), range(self.count)
        if column == _ENTITIES:
            assert fitted.entity.form
            styles = [entity_styles(fitted.entity, self._drawn(part, [fitted.entity.style_column])) for part in parts]
            texts = fitted.entity.form.new_values(np.concatenate(styles), random)
            return texts, _split_like(np.arange(len(texts)), styles)
        # A column with a value of its own in each row, such as a transaction id.
        if name in fitted.row_keys:
            times = [self._drawn(part, []).time for part in parts]
            keys = row_keys(fitted.row_keys[name], np.concatenate(times), random)
            return keys.levels, _split_like(keys.codes, times)

        # The model's number for a value is the same in every part. Each gets one name, in the style of its first use.
        codec, numbers, styles = fitted.codecs[name], [], []
        assert codec.form
        for part in parts:
            values = self._drawn(part, [name, codec.style_column]).values
            uses = codec.uses(values.get(name, np.empty(0)), values.get(codec.style_column or ""))
            numbers.append(uses.numbers[uses.is_made_up])
            styles.append(uses.styles[uses.is_made_up])
        _, first_use, position = np.unique(np.concatenate(numbers), return_index=True, return_inverse=True)
        return codec.form.new_values(np.concatenate(styles)[first_use], random), _split_like(position, numbers)

    def _decode(self, number: int) -> None:
        """Turn one part's drawn codes into rows, under the names that were made for it, and write it."""
        texts = {
            column: files.read_table(self._names_files(column)[number])[0].combine_chunks()
            for column in self._named_columns
        }
        entities = texts.pop(_ENTITIES)
        names = Names(entities, {column.removeprefix("column "): text for column, text in texts.items()})
        random = seeded(self.maker.seed, "decoding", number)
        events = decode(self.fitted, self._drawn(number), self.maker.schema, random, names)
        write_part(self.paths[number], events, self.metadata)
        self.maker.progress("Writing the parts", (number + 1) / self.count)


def write_part(path: Path, events: Events, metadata: dict[str, str]) -> None:
    """Write one Parquet part, in the real table's columns and types."""
    with files.whole_file(path) as unfinished_file:
        pq.write_table(as_source(events).replace_schema_metadata(metadata), unfinished_file)


def _split_like(values: np.ndarray, parts: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The values, cut into stretches that are as long as the parts."""
    return np.split(values, np.cumsum([len(part) for part in parts])[:-1])
