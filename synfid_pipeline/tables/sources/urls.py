"""Database URLs, whose secrets no message may repeat."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

if TYPE_CHECKING:
    import sqlalchemy

_VARIABLE = r"\$\{(\w+)\}"
_SECRET = r"(?i)://[^:/]*:(.*)@|[?&;][\w.]*(?:pass|pwd|token|secret|key|odbc_connect)\w*=([^&]*)"


@dataclass(frozen=True)
class Url:
    template: str = field(repr=False)

    @property
    def text(self) -> str:
        """With the environment's values. Those of a user or password may hold any character."""

        def value(found: re.Match[str]) -> str:
            own = os.environ.get(found[1], found[0])
            in_login = 0 <= self.template.find("://") < found.start() < self.template.rfind("@")
            return quote(own, safe=":") if in_login else own

        return re.sub(_VARIABLE, value, self.template).strip()

    @property
    def scheme(self) -> str:
        return found[1].lower() if (found := re.match(r"([\w+]+)://", self.text)) else ""

    @property
    def shown(self) -> str:
        """It reaches the summary, and so names no host."""
        return self.template if re.fullmatch(_VARIABLE, self.template) else f"the {self.scheme or 'given'} database"

    def file(self) -> Path | None:
        """Where this names a file that synfid reads itself."""
        found = re.fullmatch(r"(?:sqlite(?:\+pysqlite)?|duckdb):///([^?]+)(\?.*)?", self.text)
        return Path(unquote(found[1])) if found and not re.search(_VARIABLE, found[1]) else None

    def parsed(self) -> "sqlalchemy.engine.URL":
        import sqlalchemy

        if unset := [name for name in re.findall(_VARIABLE, self.template) if not os.environ.get(name)]:
            raise ValueError(f"the environment variable {unset[0]} is not set")
        try:
            url = sqlalchemy.engine.make_url(self.text)
        except (sqlalchemy.exc.ArgumentError, ValueError):
            raise ValueError("`url` is not of the form postgresql://user:password@host:5432/database") from None
        if url.password and re.search("://[^:/]*:[^@]*@[^@]*@", self.text):  # The rest would show as a host's name.
            raise ValueError("`url` has a second '@'. In a password or an option, write it as %40.")
        return url

    def without_secrets(self, message: str) -> str:
        found = [part for match in re.finditer(_SECRET, self.text) for part in match.groups() if part]
        spellings = {own for part in found for own in (part, unquote(part), quote(unquote(part), safe=""))}
        for secret in sorted(spellings, key=len, reverse=True):
            message = message.replace(secret, "***")
        return message

    def __str__(self) -> str:
        return _hidden(self.text, lambda _: "***")


def with_password_in(variable: str, template: str) -> str:
    """The URL with an environment variable in place of a password that it spells out."""
    return _hidden(template, lambda secret: secret if re.fullmatch(_VARIABLE, secret) else f"${{{variable}}}")


def _hidden(text: str, stand_in: Callable[[str], str]) -> str:
    def hide(found: re.Match[str]) -> str:
        start, end = found.span(group := found.lastindex or 0)
        return text[found.start() : start] + stand_in(found[group]) + text[end : found.end()]

    return re.sub(_SECRET, hide, text)
