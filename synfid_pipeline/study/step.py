"""What a step declares, and how its key and its cached result follow from that.

A step is a function whose results the store keeps. Each result's key is a hash of its *ingredients*: the step's
settings and code, and those of every step upstream. So a key is known before anything is computed, and a result is
stale exactly when the store lacks today's key.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from itertools import groupby
from operator import attrgetter
from typing import Any, Generic, NamedTuple, TypeVar

from ..config.method import Method, Partition
from ..engine.rules import RuleSet
from ..store.cache import Cache, Codec
from ..store.code import code_of
from ..store.entries import digest
from .checks.tables import Check
from .inputs import Ingredients, Inputs

T = TypeVar("T")

_WHOLE = ""
"""The name of the only part of a step that is not split into parts."""


class Outcomes(NamedTuple):
    """How far each partition has got, for the steps that sum them all up."""

    finished: Sequence[Partition] = ()
    failed: Sequence[tuple[Partition, str]] = ()
    """Each with its error."""
    pending: Sequence[Partition] = ()


class _Declaration(NamedTuple):
    """One step's word that a result depends on something."""

    name: str
    """What users know the thing by. Several steps may use one name for different things."""
    step: str
    value: str
    """The thing itself, or a hash of it."""


@dataclass(eq=False)
class Work:
    """What a step's function is given: the project, the store, and the partition that it is about."""

    method: Method
    rules: RuleSet
    inputs: Inputs
    cache: Cache
    at: Partition | None = None
    """The generator and seed. None for work on the real table, or on all partitions."""
    outcomes: Outcomes = field(default_factory=Outcomes)
    running: list["Step[Any]"] = field(default_factory=list)
    """The steps that are being computed, the innermost last. Work on other partitions shares this list."""
    declarations: dict["Step[Any]", frozenset[_Declaration]] = field(default_factory=dict, init=False)
    """What each step depends on here, as far as that has been worked out."""
    is_prepared: bool = field(default=False, init=False)

    @property
    def partition(self) -> Partition:
        """`at`, for a step that cannot do without one."""
        assert self.at, "this step is partitioned"
        return self.at

    def on(self, partition: Partition) -> "Work":
        """The same project and store, for this partition."""
        return replace(self, at=partition)

    def prepare(self) -> None:
        """Makes sure that the partition's table exists, by running its generator's command if need be."""
        if not self.is_prepared:
            self.inputs.prepare(self.partition, self.cache)
            self.declarations = {}  # A command's output is part of the keys, so they may have changed.
            self.is_prepared = True


@dataclass(frozen=True, eq=False)
class Task:
    """One result of a step. Its key is known without computing anything."""

    kind: str
    """The step's name."""
    ingredients: Ingredients
    partition: Partition | None = None
    part: str = _WHOLE
    rule: str | None = None
    """The part again, where the parts are rules."""

    @property
    def asset(self) -> str:
        """The task's name in Dagster and in the plan, such as `scorecard`, or with its part after a slash."""
        return f"{self.kind}/{self.part}" if self.part else self.kind

    @cached_property
    def key(self) -> str:
        """Where the store keeps the result."""
        return digest([self.kind, self.ingredients])

    def to_dict(self) -> dict[str, str | int | None]:
        """As the commands' JSON lists it."""
        generator, seed = self.partition or (None, None)
        return {"asset": self.asset, "generator": generator, "seed": seed, "rule": self.rule}


class Parts(NamedTuple):
    """Splits a step into results that are cached apart."""

    name: str
    """What users know them by, all together."""
    of: Callable[[Work], dict[str, Ingredients]]
    """Gives each part's name, with what it alone depends on."""


RULES = Parts("the rules", lambda work: {rule.name: {"the rule": rule.when.key} for rule in work.rules.active})


@dataclass(eq=False)
class Step(Generic[T]):
    """Used as a decorator on the function that computes it; `step.get(work)` then gives the cached result."""

    group: str
    """Its group of assets in Dagster."""
    description: str
    """What one row of the result is."""
    codec: Codec[T]
    """How the store keeps the result."""
    reads: Sequence["Step[Any]"] = ()
    """The function may get these steps' results, and those of the steps that they read."""
    settings: Callable[[Work], Ingredients] = lambda work: {}
    """What it depends on beside the steps that it reads."""
    parts: Parts | None = None
    """With these, the function also takes the missing parts' names, and returns a list."""
    one_asset: bool = False
    """Dagster shows all parts as one."""
    source: str | None = None
    """The asset that stands for the input which it reads."""
    per_generator: bool = False
    """It is about a generator, and reads none of its tables. Seeds whose settings are equal share its result."""
    gathers: bool = False
    """It sums up all partitions, and its settings say which."""
    needed: Callable[[Work], bool] = lambda work: True
    """Where it is not, it has no result and no asset."""
    checks: Mapping[str, tuple[str, Callable[[Work, T], Check]]] = field(default_factory=dict)
    """By name: what must hold of the result, in words, and the function that tests it."""

    def __call__(self, compute: Callable[..., T] | Callable[..., Sequence[T]]) -> "Step[T]":
        """Takes the decorated function, after which the step is named."""
        self.name = compute.__name__
        self.module = compute.__module__
        self.compute: Callable[..., Any] = compute
        return self

    @cached_property
    def upstream(self) -> set["Step[Any]"]:
        """The steps that it reads, directly or through others."""
        return set(self.reads).union(*(step.upstream for step in self.reads))

    @cached_property
    def partitioned(self) -> bool:
        """Whether it has a result for each generator and seed."""
        if self.source == "generator_inputs" or self.per_generator:
            return True
        return not self.gathers and any(step.partitioned for step in self.reads)

    def get(self, work: Work, part: str = _WHOLE) -> T:
        """The result, or that of one part. It is computed only if the store lacks it."""
        return self.each(work, [part])[0]

    def each(self, work: Work, names: Iterable[str] | None = None) -> list[T]:
        """The results of these parts, or of all. Those that the store lacks are computed together."""
        # A result that read an undeclared step would keep its key when that step changed.
        assert not work.running or self in work.running[-1].upstream, f"declare that the step reads {self.name}"
        if self.partitioned:
            work.prepare()
        tasks = self.tasks(work, names)

        def compute(missing: list[int]) -> Any:
            work.running.append(self)
            try:
                if self.parts:
                    return self.compute(work, [tasks[position].part for position in missing])
                return [self.compute(work)]
            finally:
                work.running.pop()

        return work.cache.get_many([task.key for task in tasks], self.codec, compute)

    def check(self, work: Work) -> dict[str, Check]:
        """The outcome of each of its `checks`, by name."""
        return {name: test(work, self.get(work)) for name, (_, test) in self.checks.items()}

    def parts_of(self, work: Work) -> dict[str, Ingredients]:
        """Each part's name, with what it alone depends on. A step that is not needed has no part."""
        if not self.needed(work):
            return {}
        if not self.parts:
            return {_WHOLE: {}}
        return work.cache.once(self.parts, partial(self.parts.of, work))

    def tasks(self, work: Work, names: Iterable[str] | None = None) -> list[Task]:
        """A task for each of these parts, or for all."""
        parts = self.parts_of(work)
        shared = self._shared_declarations(work)
        if names is None:
            names = parts
        return [
            Task(
                kind=self.name,
                ingredients=_merged(shared | self._declare(parts[name])),
                partition=work.at if self.partitioned else None,
                part=name,
                rule=name if self.parts == RULES else None,
            )
            for name in names
        ]

    def _shared_declarations(self, work: Work) -> frozenset[_Declaration]:
        """What all of its parts depend on: its own settings and code, and those of every step upstream."""
        if self in work.declarations:
            return work.declarations[self]
        declarations = self._declare(self.settings(work)) | self._declare({"synfid's code": code_of(self.module)})
        for step in self.reads:
            if step.partitioned and not self.partitioned:
                continue  # A step that gathers partitions names their results in its own settings.
            declarations |= step._shared_declarations(work)
            # Where two steps are split alike, a part reads only its namesake. Otherwise it depends on all parts.
            if step.parts and step.parts != self.parts:
                declarations |= step._declare({step.parts.name: digest(list(step.parts_of(work).items()))})
        work.declarations[self] = declarations
        return declarations

    def _declare(self, ingredients: Ingredients) -> frozenset[_Declaration]:
        """These ingredients, marked as this step's."""
        return frozenset(_Declaration(name, self.name, value) for name, value in ingredients.items())


def _merged(declarations: Iterable[_Declaration]) -> Ingredients:
    """Each name with a hash of all that was declared under it, so that no declaration can replace another."""
    groups = groupby(sorted(declarations), key=attrgetter("name"))
    return {name: _hash_of(tuple(group)) for name, group in groups}


@lru_cache(maxsize=4096)
def _hash_of(declarations: tuple[_Declaration, ...]) -> str:
    """Remembered, as every step downstream, and each of its rules, has the same declarations."""
    return digest(declarations)
