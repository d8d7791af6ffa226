"""The look at the recommended table. Only one table gets it, so it is no step, but the store keeps it all the same.

`Work` holds the project and its cache.
"""

from ..config.method import Partition
from ..config.sources import Reference
from ..evaluation.decision.choice import recommended
from ..evaluation.diagnosis.column_uses import listed_columns
from ..report.preview.cells import Cells
from ..report.preview.columns import compare_columns
from ..report.preview.samples import samples
from ..report.preview.typical import typical_entity
from ..results.preview import Preview, Samples
from ..results.summary import Summary
from ..store.cache import typed
from ..store.code import code_of
from ..store.entries import digest
from .step import Work
from .steps.real import checked_rules, holdout_events, real_events
from .steps.synthetic import synthetic_triggers, with_entities


def preview_of(work: Work, summary: Summary) -> Preview | None:
    """The recommended table beside the real one. None if no table is recommended, or only a reference."""
    use = recommended(summary)
    if not use or isinstance(work.inputs.generators().get(use.row.generator), Reference):
        return None
    table = work.on(Partition(use.row.generator, use.table.seed))

    def compute() -> Preview:
        real, synthetic = real_events.get(table), with_entities(table)
        columns = compare_columns(real, synthetic, _listed(table))
        return Preview(**table.partition._asdict(), typical=typical_entity(real, synthetic), columns=columns)

    return work.cache.get(_key(table, "preview"), typed(Preview), compute)


def samples_of(work: Work, summary: Summary) -> Samples | None:
    """Some histories and rows of the previewed table, if it is clear and each row can be held against all real ones."""
    use = recommended(summary)
    if not use or not summary.preview or use.table.decision.disclosure.verdict != "clear" or work.method.sample:
        return None
    if any(events and events.notes.sample for events in (real_events.get(work), holdout_events.get(work))):
        return None
    table = work.on(Partition(use.row.generator, use.table.seed))

    def compute() -> Samples:
        real, holdout = real_events.get(table), holdout_events.get(table)
        cells = Cells([real, holdout] if holdout else [real], with_entities(table), _listed(table))
        names = [rule.name for rule in checked_rules(table)]
        return samples(cells, dict(zip(names, synthetic_triggers.each(table), strict=True)))

    return work.cache.get(_key(table, "samples"), typed(Samples), compute)


def _listed(work: Work) -> set[str]:
    """The columns that rules look up in lists."""
    return {name for rule in checked_rules(work) for name in listed_columns(rule)}


def _key(table: Work, what: str) -> str:
    """A hash of all that the look at this table depends on."""
    tasks = [*synthetic_triggers.tasks(table), *holdout_events.tasks(table)]
    return digest([what, table.partition, [(task.part, task.key) for task in tasks], code_of(__name__)])
