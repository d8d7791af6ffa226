"""Where the files that ship with synfid are."""

from pathlib import Path

PACKAGE = Path(__file__).parent
# A wheel carries the repository's top-level rules/ and dagster_home/ inside the package.
_ROOT = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent
RULE_PACKS = _ROOT / "rules"
DAGSTER_YAML = _ROOT / "dagster_home" / "dagster.yaml"
