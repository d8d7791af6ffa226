"""Infers what kind of thing a column holds. When in doubt it is an identifier, since those are never written."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..compiled import Flags, Ints, Longs
from ..config.fields import Kind
from ..tables.columns import Categories, Column, Numbers, matches
from ..tables.events import Events
from ..tables.partial_times import is_clock, time_pattern
from ..tables.units import SECOND, YEAR
from ..tables.values import words_of
from .cells import Holds
from .holders import FEWEST_PEOPLE, holders
from .people import is_constant_per_entity
from .personal import FULL_NAME, are_ordinary, are_round, hold_contacts, seem_to_name

IDENTIFYING_ROLES = ("person", "merchant", "device", "ip", "counterparty")
CATEGORY_ROLES = ("label", "country", "payment_method", "bin")
_NUMBER_ROLES = ("amount", "account_age", "latitude", "longitude", "failed")

_IDENTIFYING_WORDS = {
    *("id", "uuid", "guid", "key", "ref", "reference", "token", "hash", "fingerprint", "session", "serial"),
    *("account", "acct", "card", "pan", "iban", "wallet", "customer", "client", "user", "username", "holder", "owner"),
    *("name", "surname", "first", "last", "email", "mail", "phone", "mobile", "msisdn", "address", "street"),
    *("ssn", "cpf", "cnpj", "passport", "merchant", "terminal", "device", "ip", "payee", "payer", "beneficiary"),
    *("by", "doctor", "guardian", "cashier", "agent", "employee", "manager", "clerk", "teller", "driver", "contact"),
    *("sender", "recipient", "receiver", "counterparty", "seller", "buyer", "vendor", "employer", "member", "login"),
    *("landlord", "creditor", "debtor", "plate", "nom", "nome", "nombre", "naam", "titular", "titulaire", "inhaber"),
    *("empfaenger", "empfanger", "beneficiario", "beneficiaire", "favorecido", "姓名", "收款人", "付款人"),
    *(
        "firstname",
        "lastname",
        "fullname",
        "cardholder",
        "userid",
        "customerid",
        "accountid",
        "imei",
        "tel",
        "telephone",
    ),
}
"""A column whose name ends in one of these names someone or something."""
_NUMBERING_WORDS = {"number", "num", "no", "nr"}
"""So does one whose name ends in one of the above and then in one of these, as `account_no` does."""
_CLASSIFYING_WORDS = {
    *("type", "category", "class", "kind", "status", "state", "country", "currency", "channel", "mcc", "is", "has"),
    *("method", "group", "level", "tier", "reason", "brand", "scheme", "region", "operation", "event"),
}
"""With one of these in its name it does not: `category_id`, `country_name`, `is_new_device`."""
_COUNTING_WORDS = {"count", "n", "num", "number", "days", "hours", "seconds", "since", "per", "age", "total", "amount"}
"""Nor does a number with one of these before the last word: `days_since_last`, `n_per_card`."""
_QUANTITY_WORDS = {"amount", "amt", "balance", "price", "total", "value", "income", "salary", "limit", "cents", "sum"}
"""A number whose name ends in one of these is a quantity, however long it is."""
_CODE_WORDS = {
    *("code", "mcc", "bin", "iin", "zip", "zipcode", "postcode", "postal", "plz", "cep"),
    *("type", "category", "class", "kind", "status", "state", "country", "currency", "channel", "method", "reason"),
}
"""A whole number whose name ends in one of these is a code: nothing lies between two of its values."""
_TEXT_WORDS = {
    *("memo", "note", "notes", "comment", "comments", "description", "desc", "message", "narrative", "narration"),
    *("remark", "remarks", "text", "detail", "details", "purpose", "particulars", "remittance", "subject", "info"),
    *("verwendungszweck", "buchungstext", "libelle", "concepto", "descripcion", "descricao"),
    *("causale", "descrizione", "omschrijving", "mededeling"),
}
"""A column whose name ends in one of these holds what someone typed."""
_PLACE_WORDS = {"city", "town", "county", "district", "province", "area", "department", "product", "plan"}
_THING_WORDS = {*_PLACE_WORDS, "location", "industry", "sector", "segment", "item", "bank", "network", "browser", "os"}
_NAMES_SHARE = 0.8
_YES_OR_NO = "(?i)^(0|1|true|false|t|f|yes|no|y|n)$"
_IDENTIFYING_SHAPE = r"\S@\S|\d{6}|^\d{1,3}(\.\d{1,3}){3}$|(?i)[0-9a-f]{8}-[0-9a-f]{4}|\*{3}\d"
"""An email address, a long number, an IP address, a UUID or a masked card."""
_LONG_NUMBER = 10**6
_SHORT_CODE = 10**4
_SPARSE = 0.05
"""Codes fill at most this share of their range."""
_WORDS_OF_FREE_TEXT = 4
_FEWEST_PAIRS = 20
"""Where chance gives fewer pairs of people the same number, it may give none."""
_ALIAS_SHARE = 0.9
_ROWS_FOR_ALIASES = 50_000
_SAMPLE = 2_000
"""How many distinct values are read for their shape."""


class Inferred(NamedTuple):
    kind: Kind
    why: str
    """A clause for `synfid describe`. It quotes no value."""


def infer_kind(real: Events, name: str, person: Ints) -> Inferred:
    """The kind of one of `real.columns`. `person` is (rows,): each row's person."""
    if name in real.schema.declared:
        return Inferred(real.schema.declared[name], "`kinds` says so")
    by_role = _kind_by_role(real, name)
    if by_role:
        return by_role
    if real.schema.kinds[name] == "time":
        return Inferred("time", "it holds dates or times")
    column = real.columns[name]
    has_fractions = isinstance(column, Numbers) and np.any(column.values[:_SAMPLE] % 1 > 0)
    pattern = None if has_fractions else time_pattern(column.categories, name)
    if pattern:
        return Inferred("time", "it holds times of day" if is_clock(pattern) else "it holds days or months")
    return _kind_of_values(real, name, column, person)


def infer_leaf_kind(real: Events, name: str, column: Column, holds: Holds, person: Ints) -> Inferred:
    """The kind of a plain value inside a column of lists or structs. The user may choose one that its type allows."""
    declared = real.schema.declared.get(name)
    if holds == "time":
        return Inferred("time", "it holds dates or times")
    if holds == "boolean":
        return Inferred("category", "it has at most two values")
    if declared in ("identifier", "category", "number" if isinstance(column, Numbers) else "text"):
        return Inferred(declared, "`kinds` says so")
    return _kind_of_values(real, name, column, person)


def as_alias(real: Events, name: str, identifiers: Iterable[str]) -> Inferred | None:
    """The kind of a seeming category whose values each stand for one value of an identifier, as a shop's name does."""
    column = real.columns[name].categories
    is_settled = name in real.schema.declared or real.schema.roles_of(name) or name in real.schema.entity_parts
    if is_settled or _is_flag(column) or _CLASSIFYING_WORDS.intersection(words_of(name)):
        return None
    rows = np.flatnonzero(column.codes >= 0)
    rows = rows[:: 1 + len(rows) // _ROWS_FOR_ALIASES]
    codes = column.codes[rows]
    for identifier in identifiers:
        named = real.columns[identifier].categories.codes[rows]
        # Each of the category's values is given the id on one of its rows. Values with several rows test that.
        one_of_level = np.empty(len(column.levels), named.dtype)
        one_of_level[codes] = named
        is_repeat = np.bincount(codes)[codes] > 1
        agrees = (one_of_level[codes] == named) & (named >= 0)
        # Where one shop has nearly all rows, every category goes with it. An alias tells the shops apart.
        tells_apart = 2 * len(np.unique(one_of_level[codes])) > len(np.unique(codes))
        if is_repeat.any() and agrees[is_repeat].mean() >= _ALIAS_SHARE and tells_apart:
            are_phrases = _words_per_value(column.text.take(codes[:_SAMPLE])) >= _WORDS_OF_FREE_TEXT
            return Inferred("text" if are_phrases else "identifier", f"its values stand for those of {identifier!r}")
    return None


def name_someone(real: Events, name: str, text: pa.Array) -> Flags:
    """(values,): those that are not written however many hold them, unless `kinds` vouches for it."""
    if name in real.schema.declared:
        return np.zeros(len(text), bool)
    if real.schema.roles_of(name).intersection(CATEGORY_ROLES) or is_named_as_class(name):
        return hold_contacts(text)
    if _THING_WORDS.intersection(words_of(name)):
        return hold_contacts(text)
    if _is_named_as_text(name):
        return hold_contacts(text) | ~are_ordinary(text)
    # A name that many people keep on all their rows is their employer's or their bank's.
    seem_names = seem_to_name(text)
    if seem_names.any() and name in real.columns and is_constant_per_entity(real, name):
        seem_names = seem_to_name(text, by_capitals=False)
    return hold_contacts(text) | seem_names


def is_vouched_for(real: Events, name: str) -> bool:
    """Whether the user gave a category's kind, under `kinds` or by a role. A value that equals an id is then chance."""
    return name in real.schema.declared or bool(real.schema.roles_of(name).intersection(CATEGORY_ROLES))


def is_named_as_class(name: str) -> bool:
    return bool(_CLASSIFYING_WORDS.intersection(words_of(name)))


def _is_named_as_text(name: str) -> bool:
    """Whether the name's last word, numbers aside, is one for free text: `note_2`, but not `details.os`."""
    return bool(_TEXT_WORDS.intersection([word for word in words_of(name) if not word.isdigit()][-1:]))


def _kind_of_values(real: Events, name: str, column: Column, person: Ints) -> Inferred:
    if isinstance(column, Numbers):
        return _kind_of_numbers(real, name, column, person)
    return _kind_of_words(name, column, holders(column.codes, person, len(column.levels)))


def _kind_by_role(real: Events, name: str) -> Inferred | None:
    """The kind that a column's role gives it, or None if it has no role that does."""
    roles = real.schema.roles_of(name)
    by_kind: dict[Kind, tuple[str, ...]] = {
        "identifier": IDENTIFYING_ROLES,
        "category": CATEGORY_ROLES,
        "number": _NUMBER_ROLES,
    }
    for kind, its_roles in by_kind.items():
        for role in its_roles:
            if role in roles:
                return Inferred(kind, f"it has the role `{role}`")
    if name in real.schema.entity_parts and name == naming_part(real):
        return Inferred("identifier", "it is the part of the entity that gets the new ids")
    return None


def naming_part(real: Events) -> str | None:
    """Of an entity's several columns, the one that gets the new ids: that with most values, but no date if it can."""

    def rank(name: str) -> tuple[bool, bool, int]:
        column = real.columns[name].categories
        may_be_identifier = real.schema.declared.get(name, "identifier") == "identifier"
        return may_be_identifier, not time_pattern(column, name), len(column.levels)

    return max(real.schema.entity_parts, key=rank, default=None)


def _kind_of_numbers(real: Events, name: str, column: Numbers, person: Ints) -> Inferred:
    """Whether a column of numbers is a quantity, a category or an identifier. The first test that applies decides."""
    quantity, words = Inferred("number", "it holds numbers"), words_of(name)
    is_present = np.isfinite(column.values)
    values = column.values[is_present]
    if len(values) == 0 or np.any(values % 1):
        return quantity
    if _is_named_as_identifier(name) and not _COUNTING_WORDS.intersection(words[:-1]) and not _is_yes_or_no(values):
        return Inferred("identifier", "its name says so")
    if _is_flag(column) or _QUANTITY_WORDS.intersection(words[-1:]) or _is_a_time(values, real.time[is_present]):
        return quantity
    if name in real.row_keys:
        return Inferred("identifier", "every row has another whole number")
    codes = column.categories
    people = holders(codes.codes, person, len(codes.levels))
    last_words = words[-2:] if words[-1:] == ["id"] else words[-1:]  # So `status_id` counts as `status` does.
    if _CODE_WORDS.intersection(last_words):
        return _kind_of_words(name, codes, people)
    if _are_dealt_out(np.asarray(codes.levels), people):
        return Inferred("identifier", "its numbers lie close together, and yet no two people share one")

    # Long quantities, such as amounts in a small currency, vary in length. Codes hardly do.
    shortest, longest = np.quantile(values, [0.05, 0.95])
    have_one_length = longest < 20 * shortest  # To within about a digit.
    if shortest >= _LONG_NUMBER and have_one_length and np.mean(values % 100 == 0) < 0.5:  # Most are not round.
        return Inferred("identifier", "it holds long whole numbers of one length")
    if shortest >= _SHORT_CODE and have_one_length and _are_shared_codes(codes, people, person):
        return Inferred("identifier", "many people share a few of its numbers, which are not round")
    return quantity


def _kind_of_words(name: str, column: Categories, people: Longs) -> Inferred:
    """Whether a column of words or codes is a category, an identifier or text. The first test that applies decides.

    Args:
        people: (levels,), how many hold each value.
    """
    is_rare = people < FEWEST_PEOPLE
    names_few = people[is_rare].sum() > people.sum() / 2  # Most of its uses are of values that few people hold.
    is_named = _is_named_as_identifier(name)
    if _is_flag(column) and not names_few and (not is_named or matches(column.compact().text, _YES_OR_NO).all()):
        return Inferred("category", "it has at most two values")
    sample = column.text.take(np.arange(0, len(column.levels), 1 + len(column.levels) // _SAMPLE))
    if is_named:
        return Inferred("identifier", "its name says so")
    fewest_words = 2 if _TEXT_WORDS.intersection(words_of(name)) else _WORDS_OF_FREE_TEXT
    if len(sample) and _words_per_value(sample) >= fewest_words and names_few:
        return Inferred("text", "it holds phrases that few people share")
    is_bin = words_of(name)[-1:] in (["bin"], ["iin"])  # A card's first six digits name its issuer, not its holder.
    if len(sample) and matches(sample, _IDENTIFYING_SHAPE).mean() > 0.5 and not is_bin:
        return Inferred("identifier", "its values look like ids or addresses")
    whole_name = rf"^{FULL_NAME}\pL*([ -]\p{{Lu}}\pL+)?$"  # Perhaps with a further capitalised word.
    are_full_names = len(sample) > 2 and matches(sample, whole_name).mean() >= _NAMES_SHARE
    if are_full_names and not (_CLASSIFYING_WORDS | _PLACE_WORDS).intersection(words_of(name)):
        return Inferred("identifier", "its values look like people's names")
    if names_few:
        return Inferred("identifier", f"most of its values are held by fewer than {FEWEST_PEOPLE} people")
    return Inferred("category", "many people share its values")


def _is_flag(column: Column) -> bool:
    """Whether the column has at most two values, beside null."""
    return bool(np.count_nonzero(column.categories.counts()) <= 2)


def _are_dealt_out(distinct: np.ndarray, people: Longs) -> bool:
    """Whether far fewer whole numbers are shared than chance would have it, as with a counter of orders.

    Args:
        distinct, people: The distinct numbers, and how many people hold each.
    """
    # Pairs of people with the same number are counted in the middle half, where the numbers lie about evenly.
    lower, upper = np.quantile(distinct, [0.25, 0.75])
    in_the_middle = people[(distinct >= lower) & (distinct <= upper)]
    holdings = in_the_middle.sum()
    pairs_by_chance = holdings * (holdings - 1) / 2 / (upper - lower + 1)
    pairs = np.sum(in_the_middle * (in_the_middle - 1) / 2)
    return bool(pairs_by_chance >= _FEWEST_PAIRS and pairs < pairs_by_chance / 10)


def _are_shared_codes(column: Categories, people: Longs, person: Ints) -> bool:
    """Whether the whole numbers are like payees' accounts: arbitrary, far apart, several a person, and some shared."""
    distinct = np.asarray(column.levels)
    are_arbitrary = np.mean(np.isin(distinct % 10, (0, 5, 9))) < 0.6  # Three in ten by chance, and most prices.
    are_several_each = people.sum() > 1.5 * len(np.unique(person[column.codes >= 0]))
    is_shared = (people >= FEWEST_PEOPLE) & ~are_round(Numbers(distinct), "number")
    return bool(are_arbitrary and are_several_each and is_shared.any() and len(distinct) < _SPARSE * np.ptp(distinct))


def _is_yes_or_no(values: np.ndarray) -> bool:
    return bool(np.isin(values, (0, 1)).all())


def _is_a_time(values: np.ndarray, time: Longs) -> bool:
    """Whether the numbers are the rows' times again, or Unix times near them. Those differ on every row, as keys do."""
    if np.ptp(time) == 0 or np.ptp(values) == 0:
        return False
    almost_one = 1 - 1e-8  # A key that counts the rows rises with the time too, but less evenly.
    # As seconds or as milliseconds, nearly all are within a year of their row. Times that count from 0 show nothing.
    is_near = any(np.mean(np.abs(values * unit - time) < YEAR) > 0.9 for unit in (SECOND, SECOND // 1000))
    are_unix_times = time.min() > YEAR and is_near
    return bool(are_unix_times or np.corrcoef(values, time)[0, 1] > almost_one)


def _is_named_as_identifier(name: str) -> bool:
    """Whether the name ends as an id's does, as `card` and `account_no` do. `category_id` classifies, and does not."""
    words = words_of(name)
    if len(words) > 1 and words[-1] in _NUMBERING_WORDS:
        words = words[:-1]
    return bool(words) and words[-1] in _IDENTIFYING_WORDS and not _CLASSIFYING_WORDS.intersection(words)


def _words_per_value(text: pa.Array) -> float:
    """The median number of words in these texts."""
    return float(np.median(np.asarray(pc.count_substring_regex(text, r"\S+"))))
