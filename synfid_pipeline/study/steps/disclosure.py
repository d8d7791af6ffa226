"""Whether a real person can be found in a generator's table."""

from ...decision.identifiers import reappearing
from ...metrics.near_copies import near_copies
from ...results.disclosure import Disclosure, Finding
from ..cache import typed
from ..step import Step, Work
from .real import holdout_events, real_events
from .synthetic import synthetic_events

TURNED_OFF = Disclosure(
    verdict="unchecked", findings=[], cautions=["Disclosure was not checked, as the layer `copying` is turned off."]
)


@Step(
    "decision",
    "One row per way in which real data gets out: copied rows, twins, identifiers or membership. With the verdict.",
    typed(Disclosure),
    [synthetic_events, holdout_events],
    needed=lambda work: "copying" in work.method.active_layers,
)
def disclosure(work: Work) -> Disclosure:
    tables = real_events.get(work), synthetic_events.get(work), holdout_events.get(work)
    findings = [
        Finding(kind="identifiers", column=name, share=share, chance=0, p_value=0, text=f"Real {name!r} reappear.")
        for name, share in reappearing(*tables).items()
    ]
    rows = near_copies(*tables)
    if rows.difference:
        text = rows.difference.text
        findings.append(Finding(kind="rows", share=rows.gap or 0, chance=0, p_value=rows.chance or 0, text=text))
    if findings:
        return Disclosure(verdict="leaks", findings=findings, cautions=[])
    return Disclosure(verdict="unchecked" if rows.verdict == "undetermined" else "clear", findings=[], cautions=[])


def disclosure_of(work: Work) -> Disclosure:
    """The step's result, also where the layer `copying` is off and the step has none."""
    return disclosure.get(work) if disclosure.needed(work) else TURNED_OFF
