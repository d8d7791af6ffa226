"""What a step declares, and how its key and its cached result follow from that."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import groupby
from operator import attrgetter
from typing import Any, Generic, NamedTuple, TypeVar

from ..config.method import Method, Partition
from ..engine.rules import RuleSet
from .cache import Cache, Codec
from .checks import Check
from .code import code_of
from .inputs import Ingredients, Inputs
from .store import digest

T = TypeVar("T")


class Outcomes(NamedTuple):
    finished: Sequence[Partition] = ()
    failed: Sequence[tuple[Partition, str]] = ()
    pending: Sequence[Partition] = ()


@dataclass(eq=False)
class Work:
    """What a step's function is given."""

    method: Method
    rules: RuleSet
    inputs: Inputs
    cache: Cache
    at: Partition | None = None
    outcomes: Outcomes = field(default_factory=Outcomes)
    running: list["Step[Any]"] = field(default_factory=list)
    known: dict[object, Any] = field(default_factory=dict, init=False)
    """Ingredients that have been worked out."""

    @property
    def partition(self) -> Partition:
        assert self.at, "this step is partitioned"
        return self.at

    def on(self, partition: Partition) -> "Work":
        return replace(self, at=partition)


@dataclass(frozen=True, eq=False)
class Task:
    """One result of a step. Its key is known without computing anything."""

    kind: str
    ingredients: Ingredients
    partition: Partition | None = None
    part: str = ""
    rule: str | None = None

    @property
    def asset(self) -> str:
        return f"{self.kind}/{self.part}" if self.part else self.kind

    @cached_property
    def key(self) -> str:
        return digest([self.kind, self.ingredients])

    def to_dict(self) -> dict[str, str | int | None]:
        generator, seed = self.partition or (None, None)
        return {"asset": self.asset, "generator": generator, "seed": seed, "rule": self.rule}


class Declaration(NamedTuple):
    """One step's word that a result depends on something."""

    name: str
    """What users know the thing by. Several steps may use one name for different things."""
    step: str
    value: str


def _by_name(declarations: set[Declaration]) -> Ingredients:
    """Each name with a hash of all that was declared under it, so that no declaration can replace another."""
    groups = groupby(sorted(declarations), key=attrgetter("name"))
    return {name: digest(list(group)) for name, group in groups}


class Parts(NamedTuple):
    """Splits a step into results that are cached apart."""

    name: str
    of: Callable[[Work], dict[str, Ingredients]]
    """Each part, with what it alone depends on."""


RULES = Parts("the rules", lambda work: {rule.name: {"the rule": rule.when.key} for rule in work.rules.active})


@dataclass(eq=False)
class Step(Generic[T]):
    """Used as a decorator on the function that computes it; `step.get(work)` then gives the cached result."""

    group: str
    description: str
    codec: Codec[T]
    reads: Sequence["Step[Any]"] = ()
    settings: Callable[[Work], Ingredients] = lambda work: {}
    """What it depends on beside the steps that it reads."""
    parts: Parts | None = None
    """With these, the function also takes the missing parts' names, and returns a list."""
    one_asset: bool = False
    """Dagster shows all parts as one."""
    source: str | None = None
    """The asset that stands for the input which it reads."""
    gathers: bool = False
    """It sums up all partitions, and its settings say which."""
    needed: Callable[[Work], bool] = lambda work: True
    """Where it is not, it has no result and no asset."""
    checks: Mapping[str, tuple[str, Callable[[Work, T], Check]]] = field(default_factory=dict)
    """By name, what must hold and the test."""

    def __call__(self, compute: Callable[..., T] | Callable[..., Sequence[T]]) -> "Step[T]":
        self.name, self.module = compute.__name__, compute.__module__
        self.compute: Callable[..., Any] = compute
        return self

    @cached_property
    def upstream(self) -> set["Step[Any]"]:
        return {step for read in self.reads for step in (read, *read.upstream)}

    @cached_property
    def partitioned(self) -> bool:
        return self.source == "generator_inputs" or (not self.gathers and any(s.partitioned for s in self.reads))

    def parts_of(self, work: Work) -> dict[str, Ingredients]:
        if not self.needed(work):
            return {}
        return work.cache.once(self.parts, partial(self.parts.of, work)) if self.parts else {"": {}}

    def _declarations(self, work: Work) -> set[Declaration]:
        """What all of its parts depend on: its own settings and code, and those of every step upstream."""
        if self not in work.known:
            declarations = self._declare(self.settings(work)) | self._declare({"synfid's code": code_of(self.module)})
            for step in self.reads:
                if step.partitioned and not self.partitioned:
                    continue  # A step that gathers partitions names their results in its own settings.
                declarations |= step._declarations(work)
                if step.parts and step.parts != self.parts:
                    declarations |= step._declare({step.parts.name: digest(list(step.parts_of(work).items()))})
            work.known[self] = declarations
        return set(work.known[self])

    def _declare(self, ingredients: Ingredients) -> set[Declaration]:
        return {Declaration(name, self.name, value) for name, value in ingredients.items()}

    def tasks(self, work: Work, names: Iterable[str] | None = None) -> list[Task]:
        """A task for each of these parts, or for all."""
        parts, common = self.parts_of(work), self._declarations(work)
        return [
            Task(
                kind=self.name,
                ingredients=_by_name(common | self._declare(parts[name])),
                partition=work.at if self.partitioned else None,
                part=name,
                rule=name if self.parts == RULES else None,
            )
            for name in (parts if names is None else names)
        ]

    def each(self, work: Work, names: Iterable[str] | None = None) -> list[T]:
        """The results of these parts, or of all. Those that the store lacks are computed together."""
        assert not work.running or self in work.running[-1].upstream, f"declare that the step reads {self.name}"
        if self.partitioned and "prepared" not in work.known:
            work.inputs.prepare(work.partition, work.cache)  # A command's output is part of the keys.
            work.known = {"prepared": True}
        tasks = self.tasks(work, names)

        def compute(missing: list[int]) -> Any:
            work.running.append(self)
            try:
                return self.compute(work, [tasks[i].part for i in missing]) if self.parts else [self.compute(work)]
            finally:
                work.running.pop()

        return work.cache.get_many([task.key for task in tasks], self.codec, compute)

    def get(self, work: Work, part: str = "") -> T:
        return self.each(work, [part])[0]

    def check(self, work: Work) -> dict[str, Check]:
        return {name: test(work, self.get(work)) for name, (_, test) in self.checks.items()}
