"""Times as the engine has them: microseconds since 1970 in UTC. The session's zone has no part in any of this.

`sql(template, x=...)` fills a template in the dialect, and `steps.named` gives an expression a column of its own.
"""

from dataclasses import dataclass

from ...tables.units import DAY, EXCEL_EPOCH, MICROSECONDS, SECOND
from .dialects import Dialect, Sql
from .steps import Steps


@dataclass
class Clocks:
    """Converts times, for a project whose calendar is that of `zone`."""

    sql: Dialect
    steps: Steps
    zone: str

    def of_timestamp(self, timestamp: Sql, *, is_local: Sql | bool) -> Sql:
        """A timestamp or a date in microseconds. One without a zone `is_local`: it shows the project's clocks."""
        microseconds = self.sql(self.sql.microseconds, x=timestamp)
        if is_local is False or self.zone == "UTC":
            return microseconds
        microseconds = self.steps.named(microseconds, "clock")
        placed = self._from_local(microseconds)
        if is_local is True:
            return placed
        return self.sql("CASE WHEN is_local THEN placed ELSE x END", is_local=is_local, placed=placed, x=microseconds)

    def of_number(self, cell: Sql, unit: str) -> Sql:
        """A time that is a number of this unit, in microseconds."""
        if unit == "ns":  # A double cannot hold today's nanoseconds, so the last three digits go first.
            whole = self.sql("CAST(x AS BIGINT)", x=cell)
            return self.sql("CAST(ROUND(CAST(x - x % 1000 AS DOUBLE) / 1000) AS BIGINT)", x=whole)
        amount = self.sql("NULLIF(CAST(x AS DOUBLE), CAST('NaN' AS DOUBLE))", x=cell)
        if unit == "excel":  # A spreadsheet counts days on the local clock.
            clock = self._scaled(self.sql("x - epoch", x=amount, epoch=EXCEL_EPOCH), DAY)
            return clock if self.zone == "UTC" else self._from_local(self.steps.named(clock, "clock"))
        return self._scaled(amount, MICROSECONDS[unit])

    def wall_clock(self, microseconds: Sql) -> Sql:
        """The timestamp that the project's clocks show at this time."""
        zone = self.sql.text(self.sql.zones.get(self.zone, self.zone))
        return self.steps.named(self.sql(self.sql.wall_clock, x=microseconds, zone=zone), "wall_clock")

    def period_start(self, wall_clock: Sql, calendar: str) -> Sql:
        """The date on which the `day`, `week` or `month` of a timestamp starts.

        It counts days back, as Spark's DATE_TRUNC goes through the session's zone.
        """
        days_in = {"day": "0", "week": self.sql.weekday, "month": "EXTRACT(DAY FROM x) - 1"}[calendar]
        return self.sql(f"CAST(x AS DATE) - CAST({days_in} AS INT)", x=wall_clock)

    def _scaled(self, amount: Sql, size: float) -> Sql:
        """An amount of units of `size` microseconds, in whole microseconds."""
        if size <= SECOND:
            return self.sql("CAST(ROUND(x * size) AS BIGINT)", x=amount, size=size)
        # As in the engine, a fraction of a long unit counts to the millisecond.
        return self.sql("CAST(ROUND(x * size) AS BIGINT) * 1000", x=amount, size=size / 1000)

    def _from_local(self, clock: Sql) -> Sql:
        """The time at which the project's clocks show `clock`. Both are in microseconds.

        As in `tables.zones.from_local`, a reading that the clocks repeat or skip takes the offset from before the
        change. The databases disagree on those, so only their conversion the other way is used.
        """
        earlier = self._offset_at(self.sql("x - back", x=clock, back=2 * DAY))
        by_earlier = self.sql("x - ahead", x=clock, ahead=earlier)
        later = self._offset_at(by_earlier)
        by_later = self.sql("x - ahead", x=clock, ahead=later)
        return self.sql(
            "CASE WHEN later = confirmed THEN by_later ELSE by_earlier END",
            later=later,
            confirmed=self._offset_at(by_later),
            by_later=by_later,
            by_earlier=by_earlier,
        )

    def _offset_at(self, microseconds: Sql) -> Sql:
        """A column with how far the project's clocks are ahead of UTC at this time, in microseconds."""
        zone = self.sql.text(self.sql.zones.get(self.zone, self.zone))
        shown = self.sql(self.sql.microseconds, x=self.sql(self.sql.wall_clock, x=microseconds, zone=zone))
        return self.steps.named(self.sql("shown - (x)", shown=shown, x=microseconds), "zone_offset")
