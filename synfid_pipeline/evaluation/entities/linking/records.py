"""The records that the kernels read and write, each with a type for the helpers that take one.

Times are in seconds since the table's first row. A field that is "binned" holds a small number from `bins`.
"""

from typing import Annotated, Any

from ....compiled import record

TIER_QUANTILES = 0.6, 0.8, 0.9, 0.97
"""They sort amounts into tiers. They are of the table's own amounts, so controlling tiers cannot hide a wrong scale."""

ROW = record(
    time="f8",
    spend="f4",  # The amount, in real median amounts.
    x="f4",  # The place on the unit sphere, or NaN.
    y="f4",
    z="f4",
    rare="u1",  # 1 if the class is any but the commonest.
    tier="u1",  # How many of TIER_QUANTILES the amount passes.
)
RowRecord = Annotated[Any, ROW]

OCCURRENCE = record(
    value="i4",  # The value's code, which is unique among all keys' values.
    value_bin="u1",  # Which of the key's commonest values it is, or else how rare it is.
    later_rows="u1",  # How many later rows have the value, binned.
    next_gap="u1",  # How soon the next of them comes, binned; 15 for never.
)
"""A row's value in one key."""
Occurrence = Annotated[Any, OCCURRENCE]

SUMMARY = record(
    rows="f4",
    rare_rows="f4",
    gaps_to_hour="f4",  # How many of its gaps are an hour or less.
    gaps_to_day="f4",  # How many are over an hour, and a day or less.
    shortest_gap="f4",  # Binned.
    longest_gap="f4",  # Binned.
    lifetime="f4",  # From its first row to its latest.
    peak_spend="f4",  # The highest `day_spend` that it has had.
    peak_burst="f4",  # The highest `hour_rows` that it has had.
    start="f4",  # The share of the table's rows that came before its first.
)
"""An entity's totals: so far, or over its whole life in a template."""
EntitySummary = Annotated[Any, SUMMARY]

RANGE = record(count="f4", mean="f4", low="f4", high="f4", last="f4")
"""An entity's normal scores in one quantity, without the nulls."""
Range = Annotated[Any, RANGE]

LATEST = record(
    time="f8",
    row="i4",
    template="i4",
    candidate_for="i4",  # The last row that it was a candidate for, plus one.
    first_ticket="i4",  # Its tickets in the urn are numbered on from this one.
    rows_left="i4",  # That its template still asks for. Negative once it has outgrown the template.
    hour_rows="f4",  # These three are totals that decay over an hour or a day: see `bins.decayed`.
    day_rows="f4",
    day_spend="f4",
    x="f4",
    y="f4",
    z="f4",
    gap="u1",  # Before this row, binned.
    rare="u1",
    lowest_bin="u1",  # Its template's range in the first quantity, binned. The copy keeps the prefilter to one record.
    highest_bin="u1",
    classes="u1",  # Bit 0 is set once it has had a row of the commonest class, and bit 1 once it has had a rare row.
    tier="u1",  # The highest of its rows.
)
"""An entity as of its latest row."""
Latest = Annotated[Any, LATEST]

KEY_USE = record(
    distinct="f4",  # How many different values it has had.
    day_distinct="f4",  # The same over about the last day.
    value="i4",  # These two are those of its latest row's OCCURRENCE.
    later_rows="u1",
)
"""An entity's use of one key."""

VALUE = record(
    first_slot="i8",  # Its hash table of holders is `holdings[first_slot : first_slot + slots]`.
    slots="i4",  # A power of two.
    holders="i4",
    last_holder="i4",
    main_holder="i4",  # The entity that has had it on most rows.
    main_rows="i4",  # On how many.
    rows="i4",
    last_time="f4",
    is_ownable="u1",  # 1 if its main holder gets the ownership bonus.
)
"""A key's value, as far as the sampler has come."""
Value = Annotated[Any, VALUE]

HOLDING = record(
    holder="i4",  # The entity plus one, so that zero marks a free slot.
    rows="i4",  # On which the entity had the value.
    last_time="f4",
)
"""A slot in a value's hash table of holders."""
Holding = Annotated[Any, HOLDING]

TICKET = record(
    entity="i4",  # Indexed by place in the urn: whose ticket lies there,
    ticket="i4",  # and that ticket's number.
    place="i4",  # Indexed by ticket number: where it lies.
)

SIZE_CLASS = record(
    start="i4",  # Its templates lie in `template_pool[start : start + size]`.
    size="i4",
    available="i4",  # The first so many of them have not been taken.
    taken="i4",  # How many entities have taken one.
    expected="i4",  # How many would have by now, in the real table.
)
"""Templates whose numbers of rows round up to the same power of two."""

POOL_ENTRY = record(
    template="i4",  # Indexed by place in the pool: the template that lies there.
    place="i4",  # Indexed by template: where it lies,
    size_class="i4",  # and its size class.
    expected_class="i4",  # Indexed by the order in which the templates' real entities began: their size class.
)

COUNTERS = record(
    entities="i8",  # That have begun.
    tickets="i8",  # In the urn.
    tickets_issued="i8",
    random_state="u8",
    options="i8",  # These three say how much of the arrays in `ChoiceSets` is filled.
    cells="i8",
    choices="i8",
    unusual="u1",  # 1 if the current row gets the wider search.
)
"""The sampler's running counts."""
Counters = Annotated[Any, COUNTERS]

CANDIDATE = record(
    entity="i8",
    search_chance="f8",  # That the search which came upon it would do so; 0 for the urn, whose chance is added later.
    score="f8",  # Its utility under the prefilter, and then its odds against the best candidate.
    ownership_bonus="f8",  # What owning the row's values adds to its utility.
    shortlist_chance="f8",
)
"""An entity that the current row might join."""

CONTROL = record(
    gain="f8",  # Utility per unit of log(expected / actual).
    tolerance="f8",  # How large that log may be without any correction.
    correction="f8",  # What is now added to the utility of an option that raises the count.
)
"""One of the counts that are held to the real table's by the controller."""

OPTION = record(
    offset="f4",  # The part of its utility that is not learned: its log prior weight, correction and bonus.
    outcome="i4",  # An entity, NEW, or a template.
    segment="i4",  # Which set of weights it is judged by.
    first_cell="i4",  # Its cells are `cells[first_cell : first_cell + features]`.
    features="i4",
)
"""One option of a choice set."""
Option = Annotated[Any, OPTION]

CHOICE = record(
    first_option="i4",  # Its options are `options[first_option : first_option + options]`.
    options="i4",
    true_option="i4",  # An index into all options.
    real_entity="i4",  # The row's real entity.
)
"""A choice that a real row made."""
Choice = Annotated[Any, CHOICE]
