"""What the receiver reads first."""

import jinja2

from ...results.handover import Manifest


def readme(manifest: Manifest, *, tolerance: float, entities: str) -> str:
    """The text of the handover's README.md, from the `manifest` that lists its table and rules.

    `entities` is `native`, or how the rows were given theirs: `learned`, `consecutive` or `shuffled`.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    # Nothing needs escaping: the only users' text here is the names of rules, which are letters, digits and _ . -
    environment.filters["listed"] = lambda names: ", ".join(f"`{name}`" for name in names)
    return environment.get_template("README.md.jinja").render(
        manifest=manifest,
        named=lambda status: [name for name in manifest.rules if manifest.rules[name] == status],
        tolerance=f"{100 * tolerance:g}%",
        entities=entities,
    )
