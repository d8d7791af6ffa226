import json

import pytest

from tests.golden.projects import HERE, retail, simulated
from tests.support import needs_shared


def leaves(value, path=()):
    if isinstance(value, dict | list) and value:
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*path, key))
        if isinstance(value, list):
            yield (*path, "length"), len(value)
    else:
        yield path, value


@pytest.mark.parametrize("make", [simulated, pytest.param(retail, marks=needs_shared)])
def test_every_frozen_figure_is_as_it_was(make, tmp_path):
    (folder := tmp_path / "project").mkdir()
    found = dict(leaves(json.loads(make(folder).summary_from_nothing(tmp_path / "fresh"))))
    frozen = dict(leaves(json.loads((HERE / f"{make.__name__}.json").read_text())))
    assert len(frozen) > 3000
    assert {
        path: (value, found.get(path, "absent"))
        for path, value in frozen.items()
        if found.get(path, "absent") != (pytest.approx(value, 1e-6, 1e-12) if isinstance(value, float) else value)
    } == {}
