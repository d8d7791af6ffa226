"""Places in the text of rules, for messages."""

from typing import NamedTuple

from ...errors import InputError

_EXCERPT_CHARACTERS = 100


class Spot(NamedTuple):
    """A stretch of one expression's text."""

    origin: str
    """Where the expression is, as in `rules.yaml, rule 'burst', when`."""
    text: str = ""
    """The whole expression. It is empty for a bare name, where there is nothing to point at."""
    start: int = 0
    """In bytes of UTF-8, as Python's parser counts."""
    end: int = 0

    @property
    def written(self) -> str:
        """The stretch itself."""
        return self._between(self.start, self.end)

    def error(self, problem: str) -> InputError:
        """An error to raise, which names the origin and shows the expression with a caret under this spot."""
        if not self.text:
            return InputError(f"{self.origin}: {problem}")
        character = len(self._between(0, self.start))
        first_shown = max(0, character - _EXCERPT_CHARACTERS // 2)
        excerpt = self.text[first_shown : first_shown + _EXCERPT_CHARACTERS]
        caret = " " * (character - first_shown) + "^"
        return InputError(f"{self.origin}, character {character + 1}: {problem}\n    {excerpt}\n    {caret}")

    def _between(self, start: int, end: int) -> str:
        """The text between two offsets in bytes."""
        return self.text.encode(errors="replace")[start:end].decode()
