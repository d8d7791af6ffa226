"""The settings that decide how any table becomes events."""

from typing import Annotated, Any, Self

from pydantic import Field, ValidatorFunctionWrapHandler, field_serializer, field_validator, model_validator

from ..documents import Model
from .fields import Texts, TimeUnit, Zone


class _Joint(str):
    """The one name that an entity of several columns goes by."""

    parts: list[str]


class Reading(Model):
    columns: dict[str, str]
    """role: column. entity and time are required; any other role name is allowed. entity may be a list."""
    time_unit: TimeUnit | None = None
    """The unit of a numeric time column. Seconds unless given."""
    timezone: Zone = "UTC"
    """The zone of the calendar, and of times written without one, such as Europe/London."""
    derive: dict[str, str] = Field(default={})
    """name: expression. New columns, computed from each row of every table."""
    ignore: Texts = Field(default=[])
    """Columns that are not read."""
    sample: Annotated[float, Field(gt=0, le=1)] | None = None
    """Score this share of the entities, whole, chosen by a hash of the id."""

    @property
    def names_zone(self) -> bool:
        """Whether the user has said which zone is meant, if only to confirm UTC."""
        return "timezone" in self.model_fields_set

    @property
    def entity_columns(self) -> list[str]:
        """The parts of an entity of several columns; none for an entity of one."""
        return entity.parts if isinstance(entity := self.columns["entity"], _Joint) else []

    @field_validator("columns", mode="wrap", json_schema_input_type=dict[str, str | list[str]])
    @classmethod
    def _roles(cls, given: Any, validate: ValidatorFunctionWrapHandler) -> dict[str, str]:
        entity = given.get("entity") if hasattr(given, "get") else None
        listed, parts = entity.parts if isinstance(entity, _Joint) else entity, list[str]()
        if isinstance(listed, list | tuple):
            parts = list(validate({str(i): part for i, part in enumerate(listed)}).values())
            if not parts or len(set(parts)) < len(parts):
                raise ValueError("the entity needs one or more columns, each given once")
            given = {**given, "entity": "+".join(parts)}
        columns: dict[str, str] = validate(given)
        for role in ("entity", "time"):
            if role not in columns:
                raise ValueError(f"the role {role!r} is required")
            if twins := [other for other in columns if other != role and columns[other] == columns[role]]:
                raise ValueError(f"the roles {role!r} and {twins[0]!r} cannot share the column {columns[role]!r}")
        if len(parts) > 1:
            if columns["time"] in parts:
                raise ValueError(f"the roles 'entity' and 'time' cannot share the column {columns['time']!r}")
            columns["entity"] = joint = _Joint(columns["entity"])
            joint.parts = parts
        return columns

    @field_serializer("columns")
    def _as_given(self, columns: dict[str, str]) -> dict[str, str | list[str]]:
        return {role: name.parts if isinstance(name, _Joint) else name for role, name in columns.items()}

    @model_validator(mode="after")
    def _roles_are_read(self) -> Self:
        for role, name in [*self.columns.items(), *(("entity", part) for part in self.entity_columns)]:
            if name in self.ignore:
                raise ValueError(f"ignore: the column {name!r} has the role {role!r}")
            if name in self.derive and role in ("entity", "time"):
                raise ValueError(f"derive: {name!r} has the role {role!r}, which must be a column of the table")
        return self
