"""What every rewrite is."""

from abc import abstractmethod

import numpy as np
from pydantic import BaseModel, ConfigDict

from ..rows import Rows


class Rewrite(BaseModel):
    """The record of one change to the real columns. It is stored with the model, and holds only what may be written."""

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")

    @abstractmethod
    def undo(self, rows: Rows, random: np.random.Generator) -> Rows:
        """Drawn rows with the columns that this rewrite took away, and without those that it added."""
