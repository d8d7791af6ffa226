"""What the files that get shared may say of an error. The terminal and the run's log have all of it.

An error can quote a cell, a command's output, or a library's message with anything in it, so no search could find all
that must go. Only the first clause is kept, in which synfid's messages name a table and a column, and a known cause.
"""

import errno
import os
import re
from collections.abc import Iterable
from pathlib import PurePath

_END_OF_CLAUSE = re.compile(r": |\. |\n")
_QUOTED = re.compile(r"""(?<!\w)(column )?('[^']*'|"[^"]*"|['"].*)""")
_URL = re.compile(r"\b[\w+]+://\S*[^\s,]")
_FOLDERS = re.compile(r"(?<![\w.*])~?/(?:[^\s/]+/)*")
_FILE_ERRORS = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT, errno.EACCES, errno.EROFS, errno.ECONNREFUSED)
_KNOWN_CAUSES = {
    "is not a number": "a cell is not a number",
    "as a time": "a cell is not a time",
    "password authentication failed": "password authentication failed",
    "it was killed, or ran out of memory": "it was killed, or ran out of memory",
} | {os.strerror(number): os.strerror(number) for number in _FILE_ERRORS}
_SEE_THE_LOG = "The run's log has the details."


def shareable(error: str, paths: Iterable[str] = ()) -> str:
    """The error without cells, a command's output, absolute paths or URLs.

    Args:
        paths: Those that the config names. No pattern could tell where one with spaces in it ends.
    """
    for path in sorted(paths, key=len, reverse=True):
        if path.startswith(("/", "~")):
            error = error.replace(path, PurePath(path).name)

    # Only the first clause is kept, since what follows may quote cells or a command's output.
    clause = _END_OF_CLAUSE.split(error, maxsplit=1)[0]
    rest = error.removeprefix(clause)
    shown = _QUOTED.sub(lambda quoted: quoted[0] if quoted[1] else "...", clause)
    shown = _FOLDERS.sub("", _URL.sub("its database", shown))
    shown = "".join(character if character.isprintable() else " " for character in shown)

    if rest.startswith(": "):  # A cause that is known is given in synfid's own words.
        first_line = rest.partition("\n")[0]
        shown += next((f": {cause}" for phrase, cause in _KNOWN_CAUSES.items() if phrase in first_line), "")
    return shown if shown == error else f"{shown}. {_SEE_THE_LOG}"
