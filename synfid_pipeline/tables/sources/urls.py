"""Database URLs, whose secrets no message may repeat."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote, unquote_plus, urlencode

if TYPE_CHECKING:
    import sqlalchemy

_VARIABLE = r"\$\{(\w+)\}"
_PASSWORD = re.compile(r"://[^:/]*:(?!\d+(?:,[^/]*)?/[^@]*\?[^@]*=)(.*)@")
"""The lookahead tells a port, with an @ in a later parameter, from a password."""
_PARAMETER = re.compile(r"[?&;]([^=&;?]+)=([^&]*)|[?&]([^=&]+)(?=&|$)")
"""A name and its value, or a value alone."""
_HARMLESS = {
    "host", "hostaddr", "port", "dbname", "database", "user", "schema", "catalog", "warehouse", "role", "location",
    "http_path", "driver", "charset", "client_encoding", "application_name", "connect_timeout", "timeout", "sslmode",
    "ssl_verify_cert", "ssl_verify_identity", "encrypt", "trustservercertificate", "trusted_connection", "service",
    "service_name", "target_session_attrs", "channel_binding", "gssencmode", "authenticator", "protocol", "secure",
}  # fmt: skip
"""Any other parameter is taken for a secret, as drivers have too many names for those to list."""
_PATHS = {
    "sslkey", "sslcert", "sslrootcert", "sslcrl", "passfile", "private_key_file", "private_key_path",
    "credentials_path", "ssl_ca", "ssl_cert", "ssl_key", "unix_socket", "read_default_file",
}  # fmt: skip
"""These name a file. A config may hold them, but an output may not."""
_SHORTEST_SECRET = 4
"""Hiding each `1` or `on` would garble a message."""


@dataclass(frozen=True)
class Url:
    """A database's URL, in which ${NAME} stands for an environment variable. As a string, its secrets are hidden."""

    template: str = field(repr=False)

    @property
    def text(self) -> str:
        """The URL with the environment's values filled in. Those of a user or a password are percent-encoded."""

        def value(variable: re.Match[str]) -> str:
            written, name = variable.group(0, 1)  # Such as `${PASSWORD}` and `PASSWORD`.
            if name not in os.environ:
                return written
            is_password_parameter = re.search(r"(?i)[?&](password|pwd)=$", self.template[: variable.start()])
            if is_password_parameter:
                return quote(os.environ[name], safe="")
            in_login = 0 <= self.template.find("://") < variable.start() < self.template.rfind("@")
            return quote(os.environ[name], safe=":") if in_login else os.environ[name]

        return re.sub(_VARIABLE, value, self.template).strip()

    @property
    def scheme(self) -> str:
        """What stands before `://`, in lower case; empty if there is none."""
        match = re.match(r"([\w+]+)://", self.text)
        return match[1].lower() if match else ""

    @property
    def shown(self) -> str:
        """What messages call the database. It reaches the summary, and so names no host."""
        return self.template if re.fullmatch(_VARIABLE, self.template) else f"the {self.scheme or 'given'} database"

    def file(self) -> Path | None:
        """The SQLite or DuckDB file that this names, which synfid reads itself; else None."""
        match = re.fullmatch(r"(?:sqlite(?:\+pysqlite)?|duckdb):///([^?]+)(\?.*)?", self.text)
        return Path(unquote(match[1])) if match and not re.search(_VARIABLE, match[1]) else None

    def _checked(self) -> str:
        """`text`, or a ValueError if a variable is not set or the password's end is in doubt."""
        for name in re.findall(_VARIABLE, self.template):
            if not os.environ.get(name):
                raise ValueError(f"the environment variable {name} is not set")
        password = _PASSWORD.search(self.text)
        if password and "@" in password[1]:  # The rest would show as a host's name.
            raise ValueError("`url` has a second '@'. In a password or an option, write it as %40.")
        return self.text

    def parsed(self) -> "sqlalchemy.engine.URL":
        """The URL as SQLAlchemy reads it. One that it refuses is a ValueError, which does not quote it."""
        import sqlalchemy

        text = self._checked()
        try:
            return sqlalchemy.engine.make_url(text)
        except (sqlalchemy.exc.ArgumentError, ValueError):
            raise ValueError("`url` is not of the form postgresql://user:password@host:5432/database") from None

    def for_libpq(self, defaults: dict[str, str], fixed: dict[str, str]) -> str:
        """The URL as it is, since libpq takes forms that SQLAlchemy does not, such as several hosts.

        Args:
            defaults: Parameters that the URL's own override.
            fixed: Parameters that override the URL's.
        """
        text = self._checked()
        password = _PASSWORD.search(text)
        if password:  # A bare / or % in it would end it early, or be refused.
            text = text[: password.start(1)] + quote(unquote(password[1]), safe="") + text[password.end(1) :]
        address, _, parameters = text.partition("://")[2].partition("?")
        in_order = [urlencode(defaults), parameters.strip("&"), urlencode(fixed)]  # The last of a name counts.
        return f"postgresql://{address}?{'&'.join(filter(None, in_order))}"

    def without_secrets(self, message: str) -> str:
        """A driver's message with *** for each of this URL's secrets, however it is encoded there."""
        secrets = set()
        for name, start, end in _secrets(self.text):
            secret = self.text[start:end]
            if re.fullmatch(_VARIABLE, secret):  # It is not set, which the message may be saying.
                continue
            spellings = {secret, unquote(secret), unquote_plus(secret), quote(unquote(secret), safe="")}
            if _is_password(name) or len(secret) >= _SHORTEST_SECRET:
                secrets |= spellings
            # A driver may quote one value of a list, as of `odbc_connect` or `http_headers`.
            if name not in _PATHS:
                secrets |= set(re.findall(r"""[^\s;:=@,"'{}\[\]]{8,}""", unquote_plus(secret)))
        for secret in sorted(secrets, key=len, reverse=True):
            message = message.replace(secret, "***")
        return message

    def __str__(self) -> str:
        """The URL with *** for each secret. They are replaced from the last, so that the others keep their places."""
        text = self.text
        for _, start, end in reversed(_secrets(text)):
            text = f"{text[:start]}***{text[end:]}"
        return text


def _is_password(name: str) -> bool:
    return name in ("password", "pwd")


def _secrets(text: str) -> list[tuple[str, int, int]]:
    """The name, start and end of the password, and of each parameter that is not known to be harmless."""
    password = _PASSWORD.search(text)
    spans = [("password", *password.span(1))] if password else []
    if password and "@" in password[1]:  # Where it ends is in doubt.
        return [("", password.start(1), len(text))]
    for parameter in _PARAMETER.finditer(text, password.end() if password else 0):
        # The groups are 1 for a name and 2 for its value, or else 3 for a value that stands alone.
        name = (parameter[1] or "").lower()
        if name not in _HARMLESS or ";" in parameter[2]:  # Some drivers part further parameters with it.
            spans.append((name, *parameter.span(2 if name else 3)))
    return [(name, start, end) for name, start, end in spans if end > start]


def without_literal_secrets(template: str, password_variable: str, url_variable: str) -> tuple[str, str | None]:
    """A URL for a config, and the environment variable that it then needs, if any.

    Args:
        template: The URL as the user gave it.
        password_variable: Stands for the password, if that is the only secret.
        url_variable: Stands for the whole URL, if it has any other secret.
    """
    literal = []
    for name, start, end in _secrets(template):
        value = template[start:end]
        is_only_a_path = name in _PATHS and ";" not in value  # As that of a key file, which is itself no secret.
        if not is_only_a_path and not re.fullmatch(_VARIABLE, value):
            literal.append((name, start, end))
    if not literal:
        return template, None
    name, start, end = literal[0]
    if len(literal) == 1 and _is_password(name):
        return f"{template[:start]}${{{password_variable}}}{template[end:]}", password_variable
    return f"${{{url_variable}}}", url_variable
