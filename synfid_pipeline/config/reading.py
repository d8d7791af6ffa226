"""The settings that decide how any table becomes events."""

from pydantic import field_validator

from ..documents import Model
from .fields import TimeUnit, Zone


class Reading(Model):
    columns: dict[str, str]
    """role: column. entity and time are required; any other role name is allowed."""
    time_unit: TimeUnit | None = None
    """The unit of a numeric time column. Seconds unless given."""
    timezone: Zone = "UTC"
    """The zone of the calendar, and of times written without one, such as Europe/London."""

    @field_validator("columns")
    @classmethod
    def _required_roles(cls, columns: dict[str, str]) -> dict[str, str]:
        for role in ("entity", "time"):
            if role not in columns:
                raise ValueError(f"the role {role!r} is required")
            if twins := [other for other in columns if other != role and columns[other] == columns[role]]:
                raise ValueError(f"the roles {role!r} and {twins[0]!r} cannot share the column {columns[role]!r}")
        return columns
