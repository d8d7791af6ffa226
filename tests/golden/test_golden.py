from importlib.metadata import version

import pytest
import yaml

from tests.golden.projects import HERE, retail, simulated, summary_of
from tests.golden.snapshot import CHECKSUM_DECIMALS, DIGITS, snapshot
from tests.support import ROOT, needs_shared

TREES_ARE_PINNED = f"scikit-learn=={version('scikit-learn')}" in (ROOT / "constraints.txt").read_text().splitlines()
"""Another scikit-learn fits other trees, which moves the layer `downstream`."""


def flat(mapping, path=()):
    for key, value in mapping.items():
        if key == "downstream" and not TREES_ARE_PINNED:
            continue
        if isinstance(value, dict):
            yield from flat(value, (*path, key))
        else:
            yield (*path, key), value


def agrees(path, frozen, now):
    """Allows for a figure that is rounded the other way."""
    if not isinstance(frozen, float):
        return now == frozen
    if path[0] == "checksums":
        return now == pytest.approx(frozen, rel=0, abs=10 ** (1 - CHECKSUM_DECIMALS))
    return now == pytest.approx(frozen, rel=10 ** (1 - DIGITS), abs=1e-9)


def moved(frozen, now):
    """The frozen and the present value of each figure that differs between two snapshots, by its path."""
    frozen, now = dict(flat(frozen)), dict(flat(now))
    pairs = {path: (frozen.get(path, "absent"), now.get(path, "absent")) for path in frozen | now}
    return {path: pair for path, pair in pairs.items() if not agrees(path, *pair)}


@pytest.mark.parametrize("make", [simulated, pytest.param(retail, marks=needs_shared)])
def test_every_frozen_figure_is_as_it_was(make, tmp_path):
    frozen = yaml.safe_load((HERE / f"{make.__name__}.yaml").read_text())
    summary = summary_of(make, tmp_path)
    assert moved(frozen, snapshot(summary)) == {}

    # The snapshot must pass over a sentence, and notice a small move of a figure that it does not name.
    result = summary["results"][0]
    result["decision"]["text"] = "Other words."
    result["scopes"]["all"]["rules"]["burst_1h"]["measures"]["entity_share"]["band"] += 1e-4
    assert list(moved(frozen, snapshot(summary))) == [("checksums", f"{result['generator']} scopes all", "sum")]
