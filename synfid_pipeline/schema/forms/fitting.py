"""Fits the form of a column of identifiers.

Each real value gets a template: that of its shape and prefix if enough people share them, and else a more general one.
Templates and mail domains then make up the styles.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...compiled import Flags, Ints, Longs
from ...tables.columns import Categories, matches, replaced
from ..holders import FEWEST_PEOPLE, Noise, holders
from ..personal import are_ordinary
from .blocked import Blocked
from .holdings import Holdings
from .identifiers import IdentifierForm, Style, counting_order
from .prefixes import SEPARATOR, SHARE_FOR_WORDS, are_wordy, common_prefixes, keys_of
from .shapes import IPV4, are_ibans, in_typical_shape, outlines_of, shapes_of, template_of, without_iban_checks
from .templates import DIGITS, NONZERO, Template, pronounceable

_MOST_STYLES = 40
"""The model draws the style as a category. Further templates share the last one."""
_MOST_TEMPLATES = 400
_DOMAIN = r"@[\pL\d.-]+\.\pL+$"
_ANY_DOMAIN = "@example.com"
"""For addresses at a domain that few people have. It is reserved for examples."""
_WHOLE_NUMBER = r"^(0|-?[1-9]\d*)$"
_TYPE_LIMITS = [2**7 - 1, 2**8 - 1, 2**15 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1, 2**53, 2**63 - 1, 2**64 - 1]
"""The largest whole numbers that the usual types hold, a float among them."""
_ANY_NUMBER = Template(alphabets=(NONZERO, *[DIGITS] * 3))
_ANY_WORD = Template(alphabets=tuple(pronounceable(8)))
"""These two are for a column in which too few people share anything."""
_RISING = 0.9
"""Values rise with the time where their rank correlation is above this."""
_ROWS_FOR_RISING = 2_000


class _Values(NamedTuple):
    """Distinct real values, taken apart. Each field is (values,)."""

    text: pa.Array
    """Without the mail domain."""
    domain: pa.Array
    """Empty for what is no mail address."""
    shape: pa.Array

    def take(self, chosen: Longs) -> "_Values":
        return _Values(*(field.take(chosen) for field in self))


def fit_form(
    column: Categories,
    person: Ints,
    noise: Noise,
    name: str,
    *,
    avoid: Sequence[Categories] = (),
    time: Longs | None = None,
) -> tuple[IdentifierForm, Ints]:
    """The form of a column's values.

    Args:
        person: (rows,), who holds each row's value.
        avoid: other columns whose values may not be written either.
        time: (rows,), to tell whether the values rise with it. By default the rows are taken to be in time order.

    Returns:
        The form, and (levels,) the style of each of the column's levels.
    """
    # Templates are fitted on a sample of the distinct values, `holdings.levels`, and then given to all.
    holdings = Holdings.of(column, person, noise, name)
    has_ibans = are_ibans(column.text.take(holdings.levels[:100]).to_pylist())
    values = _taken_apart(without_iban_checks(column.text) if has_ibans else column.text)
    share_sampled = len(holdings.levels) / max(int(np.count_nonzero(column.counts())), 1)

    by_key = _templates(values.take(holdings.levels), holdings, share_sampled, has_ibans=has_ibans)
    real = column.compact().text
    are_numbers = len(real) > 0 and bool(matches(real, _WHOLE_NUMBER).all())
    templates = list(by_key.values()) or [_ANY_NUMBER if are_numbers else _ANY_WORD]
    if are_numbers:
        templates = _as_whole_numbers(templates, real)
    template_of_level = _nearest_templates(values, list(by_key))
    styles, style_of_level = _styles(templates, template_of_level, values, holdings)

    forbidden = pc.unique(pa.concat_arrays([real, *(other.compact().text for other in avoid)]))
    form = IdentifierForm(
        by_style=tuple(styles),
        blocked=Blocked.of(forbidden, salt=int(noise.stream("salt", name).integers(2**52))),
        fragments=_fragments(styles, values.take(holdings.levels), holdings),
        rises=_rises(column, np.arange(len(person)) if time is None else time),
    )
    return form, style_of_level


def _taken_apart(text: pa.Array) -> _Values:
    """Each value's text before any mail domain, that domain with its @, and the text's shape."""
    without_domain = replaced(text, _DOMAIN, "")
    domain = pc.if_else(matches(text, _DOMAIN), pc.replace_substring_regex(text, "(?s)^.*@", "@"), "")
    return _Values(without_domain, domain, shapes_of(without_domain))


def _are_words(values: _Values) -> Flags:
    """(values,): whether each is made of words, as a name or a mail address is, and so is no code."""
    return are_wordy(values.text) | np.asarray(pc.not_equal(values.domain, ""))


class _Found(NamedTuple):
    people: int
    key: str
    template: Template


def _templates(values: _Values, holdings: Holdings, sampled: float, *, has_ibans: bool) -> dict[str, Template]:
    """The templates that enough people hold, by their key, the commonest first.

    Values are grouped three times, each time those that are left: by shape and prefix, by shape alone, and by outline,
    which is a shape without its lengths. `sampled` is the share of the column's distinct values that `values` has.
    """

    def may_keep(word: str) -> bool:
        """Many people have one landlord's name in their references. Few of the column's values do."""
        is_widespread = np.mean(np.asarray(pc.match_substring(values.text, word))) >= SHARE_FOR_WORDS
        return bool(is_widespread or are_ordinary(pa.array([word]))[0])

    found: list[_Found] = []
    is_left = np.asarray(pc.not_equal(values.text, ""))
    prefixes = common_prefixes(values.text, values.shape, _are_words(values), holdings, sampled)
    no_prefixes = pc.utf8_slice_codeunits(prefixes, 0, 0)  # An empty text for each.
    tiers = [keys_of(values.shape, prefixes), keys_of(values.shape, no_prefixes), outlines_of(values.shape)]
    for tier, keys in enumerate(tiers):
        groups = holdings.grouped(pc.if_else(is_left, keys, None))
        common = np.flatnonzero(holdings.are_enough(groups.people, "template", tier))
        for group in common[np.argsort(-groups.people[common], kind="stable")][:_MOST_TEMPLATES]:
            key, is_member = groups.keys[group].as_py(), groups.of_value == group
            shape, has_shape, prefix = key.partition(SEPARATOR)
            examples = values.text.take(holdings.examples(is_member)).to_pylist()
            if shape == IPV4:
                template = Template(prefix=prefix, standard="ipv4")
            else:
                examples = examples if has_shape else in_typical_shape(examples)
                template = template_of(examples, prefix, has_ibans=has_ibans, may_keep=may_keep)
            found.append(_Found(int(groups.people[group]), key, template))
            is_left = is_left & ~is_member

    if any(entry.template.standard == "iban" for entry in found):
        # Those of rare countries would get made-up countries. They take the commonest country's template instead.
        found = [entry for entry in found if entry.template.standard == "iban" or _starts_with_digit(entry.template)]
    found.sort(key=lambda entry: -entry.people)
    return {entry.key: entry.template for entry in found}


def _starts_with_digit(template: Template) -> bool:
    """Whether the first position after its prefix holds only digits."""
    return bool(template.alphabets) and template.alphabets[0].isdigit()


def _as_whole_numbers(templates: list[Template], real: pa.Array) -> list[Template]:
    """The templates without leading zeros, and within the smallest type that holds the real numbers."""
    # The numbers are text, so the largest is the last in order among the longest.
    lengths = pc.binary_length(real)
    longest = real.filter(pc.equal(lengths, pc.max(lengths)))
    largest = abs(int(pc.max(longest).as_py()[:30]))  # 30 digits are beyond any type already.
    limit = str(next((limit for limit in _TYPE_LIMITS if largest <= limit), ""))

    result = []
    for template in templates:
        alphabets = list(template.alphabets)
        first_digit = 1 if alphabets[:1] == ["-"] else 0
        if template.prefix in ("", "-") and len(alphabets) > first_digit:
            alphabets[first_digit] = NONZERO
        can_pass_limit = len(template.prefix) + len(alphabets) == len(limit)
        update = {"alphabets": tuple(alphabets), "largest": limit if can_pass_limit else ""}
        result.append(template.model_copy(update=update))
    return result


def _nearest_templates(values: _Values, keys: list[str]) -> Ints:
    """(values,): the position of each one's template among `keys`, which are the commonest first.

    That is the key with its shape and its longest prefix; else the first with its shape or outline; else the first.
    """
    first_of_shape: dict[str, int] = {}
    prefix_lengths = set()
    for position, key in enumerate(keys):
        shape, _, prefix = key.partition(SEPARATOR)
        first_of_shape.setdefault(shape, position)
        prefix_lengths.add(len(prefix))

    shapes = values.shape.dictionary_encode()
    outlines = outlines_of(shapes.dictionary)
    by_shape = []
    for shape, outline in zip(shapes.dictionary.to_pylist(), outlines.to_pylist(), strict=True):
        by_shape.append(first_of_shape.get(shape, first_of_shape.get(outline, 0)))
    nearest = np.array(by_shape, np.int32)[np.asarray(shapes.indices)]
    if len(keys) <= 1:
        return nearest

    known = pa.array(keys, pa.large_string())
    for length in sorted(prefix_lengths):  # So a longer prefix overrides a shorter.
        prefixes = pc.utf8_slice_codeunits(values.text, 0, length)
        matching = pc.index_in(keys_of(values.shape, prefixes), known)
        nearest = np.where(np.asarray(matching.is_valid()), np.asarray(matching.fill_null(0)), nearest)
    return nearest


def _styles(
    templates: list[Template], template_of_level: Ints, values: _Values, holdings: Holdings
) -> tuple[list[Style], Ints]:
    """The styles, the commonest first, and (levels,) each level's.

    A code's style is its template. The lengths of words say nothing, so their style is only the mail domain, if any.
    """
    # What sets a value's style is its *look*. The templates are numbered first, and the domains after them.
    domains, domain_of_level = _domains(values.domain, holdings)
    first_domain = len(templates)
    look_of_level = np.where(_are_words(values), first_domain + domain_of_level, template_of_level).astype(np.int32)
    look_of_sampled = look_of_level[holdings.levels]
    people = holders(look_of_sampled[holdings.value], holdings.person, first_domain + len(domains))
    common_looks = [int(look) for look in np.argsort(-people, kind="stable") if people[look] >= FEWEST_PEOPLE]
    common_looks = common_looks or [int(np.argmax(people[:first_domain]))]

    # (templates,): how many people have words of each template, whatever their domain.
    template_of_words = np.where(look_of_sampled >= first_domain, template_of_level[holdings.levels], -1)
    word_weights = holders(template_of_words[holdings.value], holdings.person, len(templates))

    def weighted_templates(look: int) -> dict[Template, int]:
        """A template stands for itself. A domain's people are shared out among all the templates of words."""
        if look < first_domain:
            return {templates[look]: int(people[look])}
        suffix, share = domains[look - first_domain], people[look] / word_weights.sum()
        return {
            templates[position].model_copy(update={"suffix": suffix}): int(np.ceil(word_weights[position] * share))
            for position in np.flatnonzero(word_weights)
        }

    # Each common look is a style, but the last style takes all that are left. A rare look gets the first.
    looks_by_style = [[look] for look in common_looks[: _MOST_STYLES - 1]]
    if left_over := common_looks[_MOST_STYLES - 1 :]:
        looks_by_style.append(left_over)
    styles, style_of_look = list[Style](), np.zeros(len(people), np.int32)
    for looks in looks_by_style:
        weights = {template: weight for look in looks for template, weight in weighted_templates(look).items()}
        style_of_look[looks] = len(styles)
        styles.append(Style(templates=tuple(weights), weights=tuple(weights.values()), people=int(people[looks].sum())))
    return styles, style_of_look[look_of_level]


def _domains(domain_of_level: pa.Array, holdings: Holdings) -> tuple[list[str], Ints]:
    """The mail domains that may be written, after the empty one, and (levels,) a position among them."""
    groups = holdings.grouped(domain_of_level.take(holdings.levels))
    common = groups.keys.filter(holdings.are_enough(np.minimum(groups.people, groups.values), "domain"))
    domains = list(dict.fromkeys(["", _ANY_DOMAIN, *common.to_pylist()]))
    positions = pc.index_in(domain_of_level, pa.array(domains, pa.large_string()))
    return domains, np.asarray(positions.fill_null(domains.index(_ANY_DOMAIN)))


def _fragments(styles: list[Style], values: _Values, holdings: Holdings) -> dict[str, int]:
    """The real text that the styles hold, each with its number of people, the commonest first."""
    templates = [template for style in styles for template in style.templates]
    prefixes = {template.prefix for template in templates}
    suffixes = {template.suffix for template in templates}
    # By prefix or mail domain, (values,): whether each has it.
    has_fragment = {prefix: pc.starts_with(values.text, prefix) for prefix in prefixes}
    has_fragment |= {suffix: pc.equal(values.domain, suffix) for suffix in suffixes}

    people = {text: holdings.people_with(np.asarray(has_fragment[text])) for text in sorted(has_fragment) if text}
    commonest_first = sorted(people, key=lambda text: -people[text])
    return {text: people[text] for text in commonest_first if people[text] >= FEWEST_PEOPLE}


def _rises(column: Categories, time: Longs) -> bool:
    """Whether the values count upward with time, as serial numbers do, by Spearman's correlation."""
    present = np.flatnonzero(column.codes >= 0)
    rows = present[:: 1 + len(present) // _ROWS_FOR_RISING]
    if len(rows) < FEWEST_PEOPLE or np.ptp(time[rows]) == 0 or np.ptp(column.codes[rows]) == 0:
        return False
    rank = np.argsort(counting_order(column.text.take(column.codes[rows])))
    # Not with scipy.stats, which would cost every command half a second to import.
    correlations = pd.DataFrame({"rank": rank, "time": time[rows]}).corr("spearman")
    return bool(correlations.loc["rank", "time"] > _RISING)
