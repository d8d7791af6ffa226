"""What is said of a folder that was handed over: to its receiver, and in the team's own report."""

from pydantic import Field

from . import Result
from .decision import Status, TableVerdict
from .disclosure import SearchName, SearchOutcome


class TableSettings(Result):
    """How `table.parquet` is read. These are keywords of `alert_table` and `rules_to_sql`."""

    columns: dict[str, str]
    timezone: str
    time_unit: str | None
    derive: dict[str, str]
    ignore: list[str] = Field(default=[])
    """The columns that were added, or that another stands for."""


class Privacy(Result):
    """The guarantee of a table that was made with `epsilon`."""

    epsilon: float
    delta: float
    unit: str
    """The column that names the person, who may be added or removed with all their rows."""
    total_epsilon: float
    """Over every fit whose tables the project has handed over for this unit, with this one."""
    total_delta: float


class Manifest(Result):
    """manifest.json. It leaves the building, so it holds no figure of the real table."""

    synfid: str
    """The version."""
    generator: str
    seed: int
    rows: int
    verdict: TableVerdict
    rules: dict[str, Status]
    """The rules that are in the folder."""
    left_out: dict[str, str]
    """The other rules, with the reason. One that could name someone goes by a neutral name."""
    calibrated_on: list[str]
    invariants: dict[str, int] = Field(default={})
    """Those in `invariants.sql`, each with how many of the table's rows break it."""
    unreliable: list[str] = Field(default=[])
    """The families of rules that a receiver should not rely on, the worst first."""
    searches: dict[SearchName, SearchOutcome] = Field(default={})
    """What each search for real data found."""
    privacy: Privacy | None = None
    dialect: str
    row_number: str | None = None
    """The column on which the table and the alerts join."""
    settings: TableSettings
    files: dict[str, str]
    """The SHA-256 of each other file."""


class Receipt(Result):
    """What the team keeps of a handover."""

    generator: str
    seed: int
    written: str
    """The time in UTC, in ISO 8601."""
    verdict: TableVerdict
    evidence: str
    """The store's key of the decision that the folder rests on."""
    files: dict[str, str]
    """The SHA-256 of every file, the manifest included."""
