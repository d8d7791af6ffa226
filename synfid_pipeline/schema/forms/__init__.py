"""How a column's identifiers or free text look, and new values that look the same.

A form is fitted once to the real values. It holds none of them, and is all that drawing needs.
"""

from .fitting import fit_form
from .identifiers import IdentifierForm
from .text import TextForm, fit_text

__all__ = ["IdentifierForm", "TextForm", "fit_form", "fit_text"]
