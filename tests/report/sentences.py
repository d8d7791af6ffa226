"""Holds every number in a page's sentences against the summary, without the code that wrote them."""

import re
from html.parser import HTMLParser

from synfid_pipeline.results.decision import PROBE_FAMILIES

NUMBER = r"-?\d[\d,]*(?:\.\d+)?(?:e[-+]\d+)?%?"
BLOCKS = {"p", "li", "figcaption", "summary", "h1", "h2", "h3", "h4"}
WRITTEN = {"text", "brief", "title", "evidence", "remedy", "reason", "warnings", "cautions", "error", "failed_gates"}
"""The summary's keys that hold sentences."""


class Page(HTMLParser):
    """Its sentences, each with the generator that it is about, and the cells of its tables of measures."""

    def __init__(self, html):
        super().__init__()
        self.open, self.sentences, self.rows = [], [], []
        self.feed(html)

    def attribute(self, name):
        return next((attributes[name] for _, attributes, _ in reversed(self.open) if name in attributes), None)

    def within(self, kind):
        return any(kind in attributes.get("class", "").split() for _, attributes, _ in self.open)

    def handle_starttag(self, tag, attributes):
        if tag not in ("meta", "link", "wbr", "br"):
            self.open.append((tag, dict(attributes), []))
        if tag == "tr" and self.within("measures"):
            self.rows.append((self.attribute("data-generator"), self.attribute("data-rule"), []))

    def handle_endtag(self, tag):
        text = " ".join("".join(self.open[-1][2]).split())
        # The samples are on the page alone, and tests/preview holds them against the table.
        if tag in BLOCKS and not self.within("settings") and not self.within("samples"):
            self.sentences.append((self.attribute("data-generator"), text))
        if tag == "td" and self.within("measures"):
            self.rows[-1][2].append((text, "off" in self.open[-1][1]))
        if "off" in self.open[-1][1].get("class", ""):
            self.open[-2][1]["off"] = ""
        assert self.open.pop()[0] == tag

    def handle_data(self, data):
        for tag, _, texts in reversed(self.open):
            if tag in BLOCKS or tag == "td":
                texts.append(data)
                break


def rounds_to(value, shown):
    if value is None or shown == "n/a":
        return (value, shown) == (None, "n/a")
    digits, _, exponent = shown.rstrip("%").replace(",", "").partition("e")
    unit = 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2]))
    return abs(float(f"{digits}e{exponent or 0}") - value * (100 if "%" in shown else 1)) <= 0.5001 * unit


def written(value, key=None):
    if isinstance(value, dict | list):
        for name, inner in value.items() if isinstance(value, dict) else ((key, own) for own in value):
            yield from written(inner, name)
    elif key in WRITTEN and isinstance(value, str):
        yield value.replace("`", "")


def tally(decision):
    statuses = list(decision["rules"].values())
    return {status: statuses.count(status) for status in ("fit", "off", "unchecked")}


def transfer_total(result):
    tuned = [*result["threshold_transfer"].values(), *result["budget_transfer"].values()]
    outcomes = [own["holds"] for of_rule in tuned for own in of_rule]
    return len(outcomes), outcomes.count(True), outcomes.count(False), outcomes.count(None)


def claims(summary, generator, tolerance):
    """Each sentence form, with # for its numbers, and the figures that those may be."""
    real, correlation = summary["real"], summary["downstream_correlation"]
    yield "The real data has # rows of # entit", [(real["rows"], real["scopes"]["all"]["entities"])]
    yield "# real rows were used, and # dropped", [(real["rows"], real["dropped_rows"])]
    yield "class # is the rarest", [(float(real["rarest_class"]),)]
    yield "of the real ones: #", [(tolerance,)]
    yield "the tolerance of #", [(tolerance,)]
    yield r"Across # generators, [^.]* is #", [(correlation["generators"], correlation["spearman"])]
    if generator is None:
        return
    [row] = (row for row in summary["leaderboard"] if row["generator"] == generator)
    results, decision = [own for own in summary["results"] if own["generator"] == generator], row["decision"]
    # The recommended generator's figures are those of the table to take.
    preview = summary["preview"] or {}
    taken = [own for own in results if (generator, own["seed"]) == (preview.get("generator"), preview.get("seed"))]
    pooled, decision = decision, taken[0]["decision"] if taken else decision
    counts, cautions = tally(decision), [own for own in decision["cautions"] if own["kind"] != "unchecked"]
    cautions += [own for own in pooled["cautions"] if taken and own["kind"] == "seeds"]
    yield "fit for # of # rules", [(counts["fit"], len(decision["rules"]))]
    yield "calibrated on all # rules", [(len(decision["calibrated_on"]),)]
    yield "fit for all # rules", [(counts["fit"],)] * (counts["fit"] == len(decision["rules"]))
    yield "for # rules?", [(counts["fit"],)]
    yield r"(?:figures of|fewer than) #(?: or more)? real entities", [(20,)]
    probes, detector = decision["probes"], decision.get("detector") or {}
    yield "Of # other [^.]*, # are within", [(probes["rules"], probes["within_tolerance"])]
    for name in probes.get("unreliable", []):
        yield PROBE_FAMILIES[name].subject + r" \(#\)", [(probes["families"][name]["within_tolerance"],)]
    for name in pooled["probes"].get("unreliable", []):
        share = pooled["probes"]["families"][name]["within_tolerance"]
        yield PROBE_FAMILIES[name].subject + r" \(# over all seeds\)", [(share,)]
    yield "# of the probes are", [(probes["fit"],)]
    yield from ((f"# for {unit}", [(detector.get(unit),)]) for unit in ("histories", "rows"))
    yield "where # is guessing and # is certainty", [(0.5, 1)]
    yield "Of # tuned [^.]*, # held [^.]*, # failed, and # flagged", [transfer_total(own) for own in taken or results]
    yield "transfer: # held, # failed", [transfer_total(own)[1:3] for own in taken]
    checks = decision["invariants"]
    broken, kept = sum(own["broken"] for own in checks), sum(own["synthetic"] is not None for own in checks)
    yield "breaks # of the real rows' #", [(broken, len(checks))]
    yield "keeps # of the real rows' #", [(kept, len(checks))] * (not broken)
    yield "keeps all # invariants", [(kept,)] * (not broken and kept == len(checks))
    yield "Breaks # invariant", [(broken,)]
    yield "and # more", [(broken - 2,), (len(checks) - kept - 2,), (counts["off"] - 1,), (counts["unchecked"] - 1,)]
    searches = list(decision["disclosure"]["searches"].values())
    yield "clear; # of # searches ran", [(searches.count("nothing_found"), len(searches))]
    yield r"Privacy of \w+, seed #", [(own["seed"],) for own in taken]
    yield "Class #", [(float(name),) for name in real["scopes"] if name.isdigit()]
    yield "the table of seed #", [(own["seed"],) for own in results if own["decision"]["verdict"] != "unfit"]
    yield "--seed #", [(own["seed"],) for own in results if own["decision"]["verdict"] == "fit"]
    spans = [span for result in results for span in result["threshold_ranges"].values()]
    for quantity, op in {(span["quantity"], span["op"]) for span in spans}:
        figures = [(span["current"], span["low"], span["high"]) for span in spans if span["quantity"] == quantity]
        today = re.escape(f"{quantity} {op}") + " # today"
        yield today + r" \([^)]*\); within tolerance from # to #", figures
        yield today, [figure[:1] for figure in figures]
    yield from ((f"# {status}", [(count,), (tally(pooled)[status],)]) for status, count in counts.items())
    yield "; # caution", [(len(cautions) + bool(counts["unchecked"]),)]
    yield "tables of seeds # and #", [tuple(row["seeds"])]
    yield r"is # times noise \(DR\), and would be # times", [(row["dr"], row.get("dr_consecutive"))]
    yield r"KS = #: [^.]*\. Seed #", [(own["size_ks"], own["seed"]) for own in results]
    yield "Seed #", [(seed,) for seed in row["seeds"]]


def wrong_numbers(html, summary, *, tolerance=0.2, names=()):
    """The sentences with a number that the summary does not bear out. `names` are the user's own words."""
    names = sorted([*names, *summary["real"]["scopes"]["all"]["triggered"], "Alerts per 1,000 rows"], key=len)[::-1]
    wrong, known = [], {}
    for generator, sentence in Page(html).sentences:
        if generator not in known:
            own = [r for r in summary["leaderboard"] + summary["results"] if r["generator"] == generator]
            texts = {*written(own or summary | {"leaderboard": [], "results": []})}
            known[generator] = sorted(texts, key=len)[::-1], list(claims(summary, generator, tolerance))
        (texts, forms), rest = known[generator], sentence
        for text in [*texts, *names] if re.search(r"\d", rest) else ():
            rest = rest.replace(text, "")
        for form, allowed in forms:

            def settle(found, allowed=allowed):
                fits = (len(own) == len(found.groups()) and all(map(rounds_to, own, found.groups())) for own in allowed)
                return "" if any(fits) else found[0]

            rest = re.sub(form.replace("#", f"(?<![\\d.,])({NUMBER})"), settle, rest)
        if re.search(r"\d", rest):
            wrong.append(sentence)
    return wrong
