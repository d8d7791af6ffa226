"""The store's private fits. Each has cost privacy, so unlike a result it is never removed or made again unasked.

`Work` is the project's settings and cached results, for one generator and seed.
"""

import logging
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from ...config.sources import Histories, ReadOptions
from ...engine.rules import Rule
from ...errors import InputError
from ...store.entries import Store, digest, write_atomically
from ...synthesis.privacy.answers import PrivateFit
from ...synthesis.privacy.declared import Declared
from ...synthesis.privacy.totals import within_entities
from ..inputs import Ingredients
from ..step import Work

M = TypeVar("M", bound=BaseModel)
FOLDER = "fits"
"""`KEY.json` is a fit, and `KEY.ordered` says that one may be made."""
_READING = {"columns", "time_unit", "timezone", "derive", "ignore", "kinds"}


class _Record(BaseModel):
    inputs: Ingredients
    fit: PrivateFit


class Spent(BaseModel):
    """What fits have cost. Each whose table was handed over has one beside the receipts, which outlives the fit."""

    epsilon: float
    delta: float
    unit: str | None = None
    """The column that said who a person is."""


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
    source = work.inputs.real_sources()[0]
    # Without defaults, so that a setting that a later synfid adds changes nothing.
    options = source.options.model_dump(
        include=ReadOptions.model_fields.keys() - {"table", "query"}, exclude_defaults=True
    )
    inputs = {
        "the real file": work.inputs.real_ingredients().get("the real file", ""),
        "how the real file is read": digest(options),
        "the columns": digest(method.model_dump(include=_READING, exclude_defaults=True)),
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
    """The fit for today's inputs. A missing one is made only if it `is_ordered`, or the project's first."""
    from ...synthesis.privacy.fitting import fit_privately

    def new_fit() -> PrivateFit:
        logging.getLogger("synfid").info(f"Fitting the model of histories, at a cost of epsilon {model.epsilon:g}")
        return fit_privately(work.inputs.real_sources()[0], declared_of(work), model, rules)

    store, inputs = work.cache.store, fit_inputs(work, model)
    if not isinstance(store, Store):  # One comparison, which keeps nothing.
        return work.cache.once(("private fit", digest(inputs)), new_fit)
    path = _path(store, inputs)
    with store.lock("private-fits"):  # Seeds run side by side, and must not each spend the budget.
        if not path.exists():
            is_first = not any(path.parent.glob("*.json")) and not _handed_over(store)
            if not (is_ordered or is_first or path.with_suffix(".ordered").exists()):
                earlier = [_read(other).inputs for other in sorted(path.parent.glob("*.json"), key=_age)]
                raise InputError(_how_to_order(work, model, inputs, earlier))
            with work.inputs.real_unchanged():
                record = _Record(inputs=inputs, fit=new_fit())
            write_atomically(path, record.model_dump_json().encode(), "the store")
            # The first run asks for a fit of each generator that the config then has.
            for other in work.inputs.generators().values() if is_first else ():
                if isinstance(other, Histories) and other.epsilon:
                    write_atomically(_path(store, fit_inputs(work, other)).with_suffix(".ordered"), b"", "the store")
            path.with_suffix(".ordered").unlink(missing_ok=True)
    return _read(path).fit


def stored_fit(work: Work, model: Histories) -> PrivateFit | None:
    """The fit for today's inputs, if there is one."""
    path = _path(_store(work), fit_inputs(work, model))
    return _read(path).fit if path.exists() else None


def name_of(fit: PrivateFit) -> str:
    """Tells a fit from any other, by its noise."""
    return digest(fit.answers["sizes"].counts.tolist())


def total_with(work: Work, model: Histories) -> Spent:
    """The sum over today's fit and all others whose tables were handed over, since a unit may have been renamed."""
    name, cost = _cost(work, model)
    costs = (_handed_over(_store(work)) | {name: cost}).values()
    epsilon, delta = sum(each.epsilon for each in costs), sum(each.delta for each in costs)
    return Spent(epsilon=float(f"{epsilon:.12g}"), delta=float(f"{delta:.12g}"), unit=cost.unit)


def other_units(work: Work) -> list[str]:
    """The columns that were the *unit*, the person, in fits that were handed over, but for today's."""
    return sorted({cost.unit for cost in _handed_over(_store(work)).values() if cost.unit} - {_unit(work)})


def _unit(work: Work) -> str:
    roles = declared_of(work).roles
    return roles.get("person", roles["entity"])


def note_handover(work: Work, model: Histories) -> None:
    """Record in the store that this fit's table has left, so that its budget counts in every later total."""
    name, cost = _cost(work, model)
    write_atomically(
        _store(work).subfolder("handovers") / f"{name}.spent", cost.model_dump_json().encode(), "the store"
    )


def _cost(work: Work, model: Histories) -> tuple[str, Spent]:
    """The name of today's fit, and what it cost."""
    fit = _read(_path(_store(work), fit_inputs(work, model))).fit
    return name_of(fit), Spent(epsilon=fit.epsilon, delta=fit.delta, unit=_unit(work))


def _handed_over(store: Store) -> dict[str, Spent]:
    """The privacy budget that each fit spent whose table was handed over, by the fit's name."""
    return {path.stem: _parsed(Spent, path) for path in sorted((store.folder / "handovers").glob("*.spent"))}


def _store(work: Work) -> Store:
    assert isinstance(work.cache.store, Store), "only a project keeps its fits"
    return work.cache.store


def _path(store: Store, inputs: Ingredients) -> Path:
    return store.subfolder(FOLDER) / f"{digest(inputs)}.json"


def _age(path: Path) -> float:
    return -path.stat().st_mtime


def _read(path: Path) -> _Record:
    return _parsed(_Record, path)


def _parsed(kind: type[M], path: Path) -> M:
    try:
        return kind.model_validate_json(path.read_bytes())
    except (OSError, ValidationError, ValueError):
        raise InputError(
            f"a private fit is missing, damaged or from a later synfid. Restore {path} from a backup: without it, "
            "synfid cannot say how much privacy has been spent."
        ) from None


def _how_to_order(work: Work, model: Histories, inputs: Ingredients, earlier: list[Ingredients]) -> str:
    """`earlier` has the latest first. The first sentence is all that a report shows."""
    changed = [name for name in inputs if earlier and earlier[0].get(name) != inputs[name]]
    what = f"{' and '.join(changed)} changed" if changed else "its private fit is no longer in the store"
    return (
        f"{what}, and a new private fit would cost epsilon {model.epsilon:g}, so order one with "
        f"`synfid refit {work.partition.generator}` or undo that. The fits whose tables you hand over add up."
    )
