"""The settings that decide how any table becomes events."""

from typing import Annotated, Any, Self

from pydantic import Field, ValidatorFunctionWrapHandler, field_serializer, field_validator, model_validator

from ..documents import Model
from .fields import Kind, Texts, TimeUnit, Zone


class _Joint(str):
    """The one name that an entity or a time of several columns goes by."""

    parts: list[str]


def joint_name(parts: list[str]) -> str:
    """The name of several columns as one, such as `Date+Time`. `parts_of` gives them back."""
    if len(parts) == 1:
        return parts[0]
    name = _Joint("+".join(parts))
    name.parts = parts
    return name


def parts_of(name: str | None) -> list[str]:
    """The columns behind a role's joint name; none behind any other name."""
    return name.parts if isinstance(name, _Joint) else []


class Reading(Model):
    columns: dict[str, str]
    """role: column. entity and time are required; any other role name is allowed. entity and time may be lists."""
    time_unit: TimeUnit | None = None
    """The unit of a numeric time column. Seconds unless given. excel is a spreadsheet's day numbers."""
    timezone: Zone = "UTC"
    """The zone of the calendar, and of times written without one, such as Europe/London."""
    derive: dict[str, str] = Field(default={})
    """name: expression. New columns, computed from each row of every table."""
    ignore: Texts = Field(default=[])
    """Columns that are not read."""
    sample: Annotated[float, Field(gt=0, le=1)] | None = None
    """Score this share of the entities, whole, chosen by a hash of the id."""
    kinds: Annotated[dict[str, Kind], Field(exclude_if=lambda kinds: not kinds)] = {}
    """column: kind, where `synfid describe` has it wrong. A category's common values may be written."""

    @property
    def names_zone(self) -> bool:
        """Whether the user has said which zone is meant, if only to confirm UTC."""
        return "timezone" in self.model_fields_set

    @property
    def entity_columns(self) -> list[str]:
        """The parts of an entity of several columns; none for an entity of one."""
        return parts_of(self.columns["entity"])

    @property
    def time_columns(self) -> list[str]:
        """The parts of a time of several columns; none for a time of one."""
        return parts_of(self.columns["time"])

    @field_validator("columns", mode="wrap", json_schema_input_type=dict[str, str | list[str]])
    @classmethod
    def _roles(cls, given: Any, validate: ValidatorFunctionWrapHandler) -> dict[str, str]:
        """Each role's column, with a joint name for a list. `validate` is Pydantic's check of a dict of texts."""
        parts: dict[str, list[str]] = {}
        for role in ("entity", "time"):
            listed = given.get(role) if hasattr(given, "get") else None
            listed = parts_of(listed) or listed  # Settings that were validated before have a joint name already.
            if isinstance(listed, list | tuple):
                # The check takes only a dict, so the list is numbered for it.
                parts[role] = list(validate({str(i): part for i, part in enumerate(listed)}).values())
                if not listed or len(set(parts[role])) < len(listed):
                    raise ValueError(f"the {role} needs one or more columns, each given once")
                given = {**given, role: "+".join(parts[role])}
        columns: dict[str, str] = validate(given)
        columns |= {role: joint_name(names) for role, names in parts.items()}

        for role in ("entity", "time"):
            if role not in columns:
                raise ValueError(f"the role {role!r} is required")
            # The parts of an entity stay columns, and so may have roles. Those of a time do not.
            reserved = {columns[role]}
            if role == "time":
                reserved.update(parts_of(columns[role]))
            for other, name in columns.items():
                shared = reserved & {name, *parts_of(name)}
                if other != role and shared:
                    raise ValueError(f"the roles {role!r} and {other!r} cannot share the column {min(shared)!r}")
        return columns

    @field_serializer("columns")
    def _as_given(self, columns: dict[str, str]) -> dict[str, str | list[str]]:
        """The roles as they are written in a config, with a list in place of a joint name."""
        return {role: parts_of(name) or name for role, name in columns.items()}

    @model_validator(mode="after")
    def _roles_are_read(self) -> Self:
        """Refuse a role's column that is ignored, and an entity or a time that is derived."""
        parts = [(role, part) for role, name in self.columns.items() for part in parts_of(name)]
        for role, name in [*self.columns.items(), *parts]:
            if name in self.ignore:
                raise ValueError(f"ignore: the column {name!r} has the role {role!r}")
            if name in self.derive and role in ("entity", "time"):
                raise ValueError(f"derive: {name!r} has the role {role!r}, which must be a column of the table")
        return self
