"""New identifiers have the real form, are never real ones, and show no single person."""

import ipaddress
import re
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from stdnum import iban, luhn

from synfid_pipeline.schema.forms import IdentifierForm, TextForm, fit_form, fit_text
from synfid_pipeline.schema.holders import Noise
from synfid_pipeline.tables.columns import Categories

PEOPLE = 600
BINS = ["411111", "523421", "650507"]


def column_of(values):
    codes, levels = pd.factorize(pd.Series(values, dtype=object))
    return Categories(codes.astype(np.int32), pa.array(list(levels), pa.large_string()))


def fitted(values, person=None, fit=fit_form, **options):
    person = np.arange(len(values)) if person is None else np.asarray(person)
    return fit(column_of(values), person.astype(np.int32), Noise(7), "column", **options)


def renamed(values, person=None, times=1, seed=0, **options):
    """A new value in the style of each real one, from a form that was stored."""
    form, style = fitted(values, person, **options)
    stored = IdentifierForm.model_validate_json(form.model_dump_json())
    new = stored.new_values(np.tile(style, times), np.random.default_rng(seed)).to_pylist()
    assert len(set(new)) == len(new) == times * len(style)
    assert not set(new) & set(values)
    return new


def digits(random, count):
    return "".join(random.choice(list("0123456789"), count))


def card(random):
    start = random.choice(BINS) + digits(random, 9)
    return start + luhn.calc_check_digit(start)


def account(random):
    country, rest = (
        ("DE", "37040044" + digits(random, 10)) if random.random() < 0.7 else ("NL", "ABNA" + digits(random, 10))
    )
    return country + iban.calc_check_digits(f"{country}00{rest}") + rest


def word(random):
    return "".join(random.choice(list("abcdefghijklmnopqrstuvwxyz"), random.integers(3, 10)))


def matching(pattern):
    return re.compile(pattern).fullmatch


FORMS = {
    "six digits": (lambda r, i: str(r.integers(100_000, 1_000_000)), matching(r"[1-9]\d{5}")),
    "a counter": (lambda r, i: str(1000 + i), matching(r"[1-9]\d{3}")),
    "a named counter": (lambda r, i: f"card_{i}", matching(r"card_[1-9]\d{1,3}")),
    "a padded counter": (lambda r, i: f"C{i:07d}", matching(r"C000\d{4}")),
    "32 bits": (lambda r, i: str(r.integers(10**9, 2**31)), lambda v: 10**9 <= int(v) < 2**31),
    "negative": (lambda r, i: str(-r.integers(10**5, 10**6)), matching(r"-[1-9]\d{5}")),
    "cards": (lambda r, i: card(r), lambda v: len(v) == 16 and v[:6] in BINS and luhn.is_valid(v)),
    "spaced cards": (
        lambda r, i: " ".join(re.findall("....", card(r))),
        lambda v: len(v) == 19 and luhn.is_valid(v.replace(" ", "")) and v.replace(" ", "")[:6] in BINS,
    ),
    "masked cards": (
        lambda r, i: f"{r.choice(BINS)}******{digits(r, 4)}",
        matching(rf"({'|'.join(BINS)})\*{{6}}\d{{4}}"),
    ),
    "IBANs": (lambda r, i: account(r), lambda v: iban.is_valid(v) and v[:2] in ("DE", "NL")),
    "UUIDs": (lambda r, i: str(uuid.UUID(bytes=r.bytes(16), version=4)), lambda v: uuid.UUID(v).version == 4),
    "hashes": (lambda r, i: r.bytes(16).hex(), matching("[0-9a-f]{32}")),
    "IPv4": (
        lambda r, i: f"10.{r.integers(256)}.{r.integers(256)}.{r.integers(256)}",
        lambda v: ipaddress.ip_address(v).is_private,
    ),
    "IPv6": (lambda r, i: str(ipaddress.ip_address(r.bytes(16))), ipaddress.ip_address),
    "phones": (lambda r, i: f"+44 7{digits(r, 3)} {digits(r, 6)}", matching(r"\+44 7\d{3} \d{6}")),
    "mail": (
        lambda r, i: f"{word(r)}.{word(r)}@{r.choice(['post.test', 'mail.test', word(r) + '.test'])}",
        matching(r"[a-z]+\.[a-z]+@(post\.test|mail\.test|example\.com)"),
    ),
    "names": (lambda r, i: f"{word(r)} {word(r)}".title(), matching("[A-Z][a-z]+ [A-Z][a-z]+")),
    "another script": (lambda r, i: f"счёт№{digits(r, 6)}", matching(r"счёт№\d{6}")),
}


@pytest.mark.parametrize("name", FORMS)
def test_new_values_have_the_real_form(name):
    make, is_right = FORMS[name]
    random = np.random.default_rng(0)
    real = [make(random, i) for i in range(PEOPLE)]
    assert [value for value in renamed(real) if not is_right(value)] == []
    renamed(real, times=12)


def test_a_style_keeps_its_bin_and_is_listed():
    random = np.random.default_rng(0)
    real = [card(random) for _ in range(PEOPLE)]
    assert [value[:6] for value in renamed(real)] == [value[:6] for value in real]
    assert fitted(real)[0].fragments == pd.Series(real).str[:6].value_counts().to_dict()


def test_bins_beyond_the_styles_are_still_written():
    random = np.random.default_rng(0)
    bins = [f"4{digits(random, 5)}" for _ in range(60)]
    real = [start + digits(random, 10) for start in bins for _ in range(40)]
    assert fitted(real)[0].styles == 40
    assert {value[:6] for value in renamed(real)} == set(bins)


def test_one_persons_shape_and_prefix_do_not_show():
    random = np.random.default_rng(0)
    own = [f"999888{digits(random, 10)}" for _ in range(30)] + [f"VIP/{i}@only.test" for i in range(30)]
    real = [card(random) for _ in range(PEOPLE)] + own
    new = renamed(real, np.minimum(np.arange(len(real)), PEOPLE))
    assert {value[:6] for value in new} == set(BINS)


def test_a_merchant_that_everyone_holds_is_no_prefix():
    real = ["MEGASTORE 4471", "CORNER 12"] * 300
    assert not re.search("MEGA|CORN|447", " ".join(renamed(real)) + fitted(real)[0].describe())


@pytest.mark.parametrize("start", ["QUIRK-", "https://pay.test/quirk/"])
def test_nor_is_a_payees_name_in_many_peoples_references(start):
    random = np.random.default_rng(0)
    starts = random.choice(["INV-", "ATM/", start], PEOPLE, p=[0.8, 0.1, 0.1])
    new = " ".join(renamed([its_start + digits(random, 6) for its_start in starts]))
    assert ("INV-" in new, "ATM/" in new, "quirk" in new.lower()) == (True, True, False)


def test_a_dense_range_is_left_whole():
    """Were its gaps written, every value that is not would be a customer."""
    real = np.random.default_rng(0).choice(np.arange(12_000, 18_000), 4_000, replace=False).astype(str).tolist()
    new = np.array(renamed(real), int)
    assert new.min() >= 10_000 and new.max() <= 99_999
    assert not np.any((new >= 12_000) & (new < 18_000))


def test_more_seeds_show_no_more_holes_in_a_small_range():
    real = [f"{number:04d}" for number in np.random.default_rng(0).choice(10_000, 300, replace=False)]
    first, second = renamed(real), renamed(real, seed=1)
    assert first != second and set(first) == set(second)
    everything = pa.array([f"{number:04d}" for number in range(10_000)], pa.large_string())
    assert fitted(real)[0].blocked.covers(everything).sum() > 10 * len(real)


def test_a_full_form_is_widened():
    assert {len(value) for value in renamed([str(number) for number in range(100, 1000)])} == {4}


def test_a_full_bin_spills_into_its_neighbours_and_keeps_its_length():
    real = [f"411111******{number:04d}" for number in np.random.default_rng(0).choice(10_000, 300, replace=False)]
    assert all(re.fullmatch(r"41111\d\*{6}\d{4}", value) for value in renamed(real, times=30))


def test_other_columns_values_are_avoided():
    others = [str(number) for number in range(2000, 9000)]
    assert not set(renamed([str(1000 + i) for i in range(300)], avoid=[column_of(others)])) & set(others)


@pytest.mark.parametrize("real", [[], [None], [""], ["7"], ["Ada Byron"], ["---"] * 30, ["a@b.test", "17"] * 20])
def test_columns_with_next_to_nothing(real):
    form, _ = fitted(real)
    new = form.new_values(np.zeros(50, np.int32), np.random.default_rng(0)).to_pylist()
    assert len(set(new) - set(real)) == 50


@pytest.mark.parametrize("rises", [True, False])
def test_keys_rise_if_the_real_ones_do(rises):
    random = np.random.default_rng(0)
    time = random.permutation(2000)
    real = [f"T{number}" for number in (time if rises else np.arange(2000))]
    keys = fitted(real, time=time)[0].new_keys(3000, random).to_pylist()
    assert len(set(keys) - set(real)) == 3000
    assert pd.Series([int(key[1:]) for key in keys]).is_monotonic_increasing == rises


def test_text_is_made_up_and_of_like_length():
    random = np.random.default_rng(0)
    real = [" ".join(word(random) for _ in range(random.integers(2, 12))) for _ in range(PEOPLE)] + ["long " * 300]
    form, style = fitted(real, fit=fit_text)
    new = TextForm.model_validate_json(form.model_dump_json()).new_values(style, random).to_pylist()
    assert len(set(new)) == len(real)
    assert not set(" ".join(new).split()) & set(" ".join(real).split())
    assert np.mean([len(text) for text in new]) == pytest.approx(np.mean([len(text) for text in real[:-1]]), rel=0.25)
    assert max(len(text) for text in new) <= max(len(text) for text in real[:-1])
