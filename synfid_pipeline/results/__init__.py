"""What an evaluation finds, as types. They are the shape of summary.json, which `synfid schema summary` prints."""

import math
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict

Figure = Annotated[float | None, BeforeValidator(lambda x: x if x is not None and math.isfinite(x) else None)]
"""A number, or null where it is undefined."""


class Result(BaseModel):
    """A field with a default is left out of the JSON unless it is given."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, defer_build=True)

    def to_json(self) -> dict[str, Any]:
        """As plain dicts and lists, without the fields that were not given."""
        return self.model_dump(mode="json", exclude_unset=True)
