import json
from importlib.metadata import version

import pytest

from tests.golden.projects import HERE, retail, simulated
from tests.support import ROOT, needs_shared


def leaves(value, path=()):
    if isinstance(value, dict | list) and value:
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*path, key))
        if isinstance(value, list):
            yield (*path, "length"), len(value)
    else:
        yield path, value


def pinned(package):
    return f"{package}=={version(package)}" in (ROOT / "constraints.txt").read_text().splitlines()


def comparable(text):
    """Another scikit-learn fits other trees, and another PyArrow writes other bytes for the inputs."""
    keys = [] if pinned("scikit-learn") else ["downstream", "auc_gap", "downstream_correlation"]

    def kept(found):
        found = {key: value for key, value in found.items() if key not in keys}
        for key in found.keys() & {"metrics", "cautions"}:
            found[key] = [own for own in found[key] if own.get("layer") not in keys]
        return found

    summary = json.loads(text, object_hook=kept)
    if not pinned("pyarrow"):
        del summary["provenance"]["real"], summary["provenance"]["inputs"]
    return dict(leaves(summary))


@pytest.mark.parametrize("make", [simulated, pytest.param(retail, marks=needs_shared)])
def test_every_frozen_figure_is_as_it_was(make, tmp_path):
    (folder := tmp_path / "project").mkdir()
    found = comparable(make(folder).summary_from_nothing(tmp_path / "fresh"))
    frozen = comparable((HERE / f"{make.__name__}.json").read_text())
    assert len(frozen) > 3000
    assert {
        path: (value, found.get(path, "absent"))
        for path, value in frozen.items()
        if found.get(path, "absent") != (pytest.approx(value, 1e-6, 1e-12) if isinstance(value, float) else value)
    } == {}
