"""What a result must meet for a run to pass."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from ..documents import Model
from .fields import OMITTED_IF_NONE, Texts

Limit = Annotated[float, Field(ge=0)] | None


def _class_name(given: Any) -> Any:
    """A class's name as the label's values are read: 1, 1.0 and true all give "1"."""
    return {"true": "1", "false": "0"}.get(str(given).lower(), str(given).removesuffix(".0"))


class Limits(Model):
    b_vr: Limit = None
    dr: Limit = None
    dr_adjusted: Limit = None

    @property
    def limits(self) -> dict[str, float]:
        """The upper limits that are set, by name. The gate on the probes is a lower limit, and so is left out."""
        return {name: value for name, value in self if isinstance(value, float) and name != "probes"}


class Gates(Limits):
    """Upper limits on b_vr, dr, dr_adjusted or a layer's adjusted ratio, and what the decision must be."""

    decision: Literal["fit"] | None = None
    rules: Texts = Field(default=[])
    """Each of these must be fit."""
    probes: Annotated[Annotated[float, Field(ge=0, le=1)] | None, OMITTED_IF_NONE] = None
    """The least share of the probes that must be within tolerance."""
    classes: dict[Annotated[str, BeforeValidator(_class_name)], Limits] = {}
    """Limits for one class, or one segment."""
    P1: Limit = None
    P2: Limit = None
    P3: Limit = None
    P4: Limit = None
    time: Limit = None
    columns: Limit = None
    downstream: Limit = None
    copying: Limit = None
