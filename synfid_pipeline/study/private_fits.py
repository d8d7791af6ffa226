"""The store's private fits. Each has cost privacy, so unlike a result it is never removed or made again unasked.

`Work` is the project's settings and cached results, for one generator and seed.
"""

import logging
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from ..config.sources import Histories
from ..engine.rules import Rule
from ..errors import InputError
from ..synthesis.privacy.answers import PrivateFit
from ..synthesis.privacy.declared import Declared
from ..synthesis.privacy.totals import within_entities
from .inputs import Ingredients
from .step import Work
from .store import Store, digest, write_atomically

FOLDER = "fits"
_REAL_FILE = "the real file"


class _Record(BaseModel):
    """A file `KEY.json`. Beside it, `KEY.sent` says that a table from it was handed over."""

    inputs: Ingredients
    fit: PrivateFit


class Spent(NamedTuple):
    epsilon: float
    delta: float


def private_model(work: Work) -> Histories | None:
    """The generator's settings, if it has `epsilon`."""
    given = work.inputs.generators().get(work.partition.generator)
    return given if isinstance(given, Histories) and given.epsilon else None


def declared_of(work: Work) -> Declared:
    return Declared.of(work.method, work.inputs.real_sources()[0])


def fit_inputs(work: Work, model: Histories) -> Ingredients:
    """What a fit's answers are about. It has no hash of synfid's code, so that a fit outlives upgrades.

    Seeds, the scale, tolerances, invariants and patterns are not among them: they only bear on what is drawn.
    """
    method = work.method
    reading = {name: [form.type, form.values] for name, form in method.forms.items() if form.type or form.values}
    inputs = work.inputs.real_ingredients() | {
        "the period": digest([str(end) for end in method.period or ()]),
        "the declared types, values and series": digest([reading, [[one.every, one.same] for one in method.series]]),
        "the budget": digest([model.epsilon, model.delta, model.calibrate]),
    }
    if not model.calibrate:
        return inputs
    rules = [rule.when.key for rule in within_entities(work.rules.active, method.columns)]
    return inputs | {"the rules": digest(rules), "the segments": digest(method.segments)}


def table_ingredients(work: Work, model: Histories) -> Ingredients:
    """What a private table depends on, beside what every made table does."""
    declared = work.method.model_dump(include={"forms", "invariants"})
    return {"the private fit": digest(fit_inputs(work, model)), "the forms and invariants": digest(declared)}


def fit_of(work: Work, model: Histories, rules: list[Rule], *, is_ordered: bool = False) -> PrivateFit:
    """The fit for today's inputs. A missing one is made only if it `is_ordered`, or is the generator's first."""
    from ..synthesis.privacy.fitting import fit_privately

    def new_fit() -> PrivateFit:
        logging.getLogger("synfid").info(f"Fitting the model of histories, at a cost of epsilon {model.epsilon:g}")
        return fit_privately(work.inputs.real_sources()[0], declared_of(work), model, rules)

    store, inputs = work.cache.store, fit_inputs(work, model)
    if not isinstance(store, Store):  # One comparison, which keeps nothing.
        return work.cache.once(("private fit", digest(inputs)), new_fit)
    path = _path(store, inputs)
    has_had_a_fit = path.with_name(f"{digest(work.partition.generator)}.generator")
    with store.lock("private-fits"):  # Seeds run side by side, and must not each spend the budget.
        if not path.exists():
            earlier = [_read(other).inputs for other in sorted(path.parent.glob("*.json"), key=_age)]
            has_new_data = earlier and all(other[_REAL_FILE] != inputs[_REAL_FILE] for other in earlier)
            if not is_ordered and (has_had_a_fit.exists() or has_new_data):
                raise InputError(_how_to_order(work, model, inputs, earlier))
            with work.inputs.real_unchanged():
                record = _Record(inputs=inputs, fit=new_fit())
            write_atomically(path, record.model_dump_json().encode(), "the store")
        if not has_had_a_fit.exists():
            write_atomically(has_had_a_fit, b"", "the store")
    return _read(path).fit


def stored_fit(work: Work, model: Histories) -> PrivateFit | None:
    """The fit for today's inputs, if there is one."""
    path = _path(_store(work), fit_inputs(work, model))
    return _read(path).fit if path.exists() else None


def name_of(fit: PrivateFit) -> str:
    """Tells a fit from any other, by its noise."""
    return digest(fit.answers["sizes"].counts.tolist())


def total_with(work: Work, model: Histories) -> Spent:
    """The sum over today's fit and all others whose tables were handed over."""
    own = _path(_store(work), fit_inputs(work, model))
    paths = {own, *(marker.with_suffix(".json") for marker in own.parent.glob("*.sent"))}
    fits = [_read(path).fit for path in sorted(paths)]
    return Spent(float(f"{sum(fit.epsilon for fit in fits):.12g}"), float(f"{sum(fit.delta for fit in fits):.12g}"))


def note_handover(work: Work, model: Histories) -> None:
    write_atomically(_path(_store(work), fit_inputs(work, model)).with_suffix(".sent"), b"", "the store")


def _store(work: Work) -> Store:
    assert isinstance(work.cache.store, Store), "only a project keeps its fits"
    return work.cache.store


def _path(store: Store, inputs: Ingredients) -> Path:
    return store.subfolder(FOLDER) / f"{digest(inputs)}.json"


def _age(path: Path) -> float:
    return -path.stat().st_mtime


def _read(path: Path) -> _Record:
    try:
        return _Record.model_validate_json(path.read_bytes())
    except (OSError, ValidationError, ValueError):
        raise InputError(
            f"a private fit is missing, damaged or from a later synfid. Restore {path} from a backup: without it, "
            "synfid cannot say how much privacy has been spent."
        ) from None


def _how_to_order(work: Work, model: Histories, inputs: Ingredients, earlier: list[Ingredients]) -> str:
    """`earlier` has the latest first. The first sentence is all that a report shows."""
    changed = [name for name in inputs if earlier and earlier[0].get(name) != inputs[name]]
    what = " and ".join(changed) or "its inputs"
    return (
        f"{what} changed, and a new private fit would cost epsilon {model.epsilon:g}, so order one with "
        f"`synfid refit {work.partition.generator}` or undo the change. The fits whose tables you hand over add up."
    )
