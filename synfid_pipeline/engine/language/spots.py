"""Places in the text of rules, for messages."""

from typing import NamedTuple

from ...errors import InputError


class Spot(NamedTuple):
    origin: str
    text: str = ""
    start: int = 0
    """In bytes of UTF-8, as Python's parser counts."""
    end: int = 0

    def _between(self, start: int, end: int) -> str:
        return self.text.encode(errors="replace")[start:end].decode()

    @property
    def written(self) -> str:
        return self._between(self.start, self.end)

    def error(self, problem: str) -> InputError:
        if not self.text:
            return InputError(f"{self.origin}: {problem}")
        offset = len(self._between(0, self.start))
        start = max(0, offset - 50)
        excerpt, caret = self.text[start : start + 100], " " * (offset - start) + "^"
        return InputError(f"{self.origin}, character {offset + 1}: {problem}\n    {excerpt}\n    {caret}")
