"""What the simulator adds for the aml and ecommerce packs: transfers between accounts, and attacks on a BIN.

Rows have `card`, `second` and `amount`, and whatever else is not the card's usual. The rates and amounts only serve
to give the packs' rules something to find.
"""

import numpy as np
import pandas as pd

from ..compiled import Floats, Longs

DAY = 86400
_BINS = 400_000 + 1237 * np.arange(40)


def bin_of(card: pd.Series) -> Longs:
    """Each card's bank identification number. Cards are dealt to the issuers in turn."""
    return np.asarray(_BINS[card % len(_BINS)])


class Typologies:
    """Draws episodes of known kinds of crime, with the ordinary transfers that they hide among.

    Args:
        opened: (card,), the second from which it is open.
        sizes: (card,), its number of ordinary payments.
        end: The second at which the simulation ends.
    """

    def __init__(self, opened: Floats, sizes: Longs, end: int, rng: np.random.Generator) -> None:
        self.opened = opened
        self.sizes = sizes
        self.cards = len(sizes)
        self.end = end
        self.rng = rng

    def transfers(self) -> pd.DataFrame:
        """Ordinary transfers and laundering, with a `counterparty`, and with `fraud` to tell them apart."""
        schemes = [
            self._structuring(),
            self._pass_through(),
            self._fan_in(),
            self._fan_out(),
            self._dormant_account(),
            self._round_amounts(),
        ]
        laundering = pd.concat(schemes).assign(fraud=1)
        rows = pd.concat([self._ordinary().assign(fraud=0), laundering], ignore_index=True)
        is_open = rows["second"] >= self.opened[rows["card"]]
        return rows[is_open & (rows["card"] != rows["counterparty"])]

    def bin_attacks(self, merchants: int) -> pd.DataFrame:
        """A script tries cards of one issuer at one of so many merchants, seconds apart, and most are declined."""
        # An episode's card only picks the issuer and the merchant.
        anchor, second = self._episodes(0.003, rows=(8, 20), days=0.01)
        issuer = anchor % len(_BINS)
        # As in `bin_of`, an issuer has every n-th card.
        cards_of_issuer = np.ceil((self.cards - issuer) / len(_BINS)).astype(np.int64)
        card = issuer + len(_BINS) * self.rng.integers(cards_of_issuer)
        rows = pd.DataFrame({
            "card": card,
            "second": second,
            "amount": self.rng.uniform(0.5, 3, len(card)),
            "merchant": anchor % merchants,
            "failed": self.rng.random(len(card)) < 0.85,
            "fraud": 1,
        })  # fmt: skip
        return rows[second >= self.opened[card]]

    def _episodes(self, share: float, *, rows: tuple[int, int], days: float) -> tuple[Longs, Floats]:
        """For a share of the cards, between `rows[0]` and `rows[1]` rows each within so many days.

        Returns:
            Each row's card, and its second.
        """
        cards = np.flatnonzero(self.rng.random(self.cards) < share)
        counts = self.rng.integers(*rows, len(cards), endpoint=True)
        starts = np.repeat(self.rng.uniform(self.opened[cards], self.end), counts)
        return np.repeat(cards, counts), starts + self.rng.uniform(0, days * DAY, len(starts))

    def _random_cards(self, count: int) -> Longs:
        return self.rng.integers(self.cards, size=count)

    def _transfers(self, payer: Longs, second: Floats, amount: Floats, payee: Longs | None = None) -> pd.DataFrame:
        """A row for each transfer. Without payees, they go to random cards."""
        if payee is None:
            payee = self._random_cards(len(payer))
        return pd.DataFrame({"card": payer, "second": second, "amount": amount, "counterparty": payee})

    def _ordinary(self) -> pd.DataFrame:
        """Honest transfers: to three regular contacts, and often in tens."""
        transfers_per_card = self.rng.poisson(0.6 * np.sqrt(self.sizes))  # Busier cards make more.
        card = np.repeat(np.arange(self.cards), transfers_per_card)
        contacts = self._random_cards(3 * self.cards).reshape(-1, 3)  # (card, contact)
        payee = contacts[card, self.rng.integers(3, size=len(card))]

        amount = self.rng.lognormal(4.6, 1.1, len(card))  # The median is about 100.
        is_round = self.rng.random(len(card)) < 0.4
        amount = np.where(is_round, 10 * np.ceil(amount / 10), amount)
        second = self.rng.uniform(self.opened[card], self.end)
        return self._transfers(card, second, amount, payee)

    def _structuring(self) -> pd.DataFrame:
        """Several transfers just under the reporting limit of 10,000."""
        card, second = self._episodes(0.01, rows=(2, 6), days=8)
        return self._transfers(card, second, self.rng.uniform(8800, 9990, len(card)))

    def _pass_through(self) -> pd.DataFrame:
        """A mule keeps a small cut, and sends the rest on within hours."""
        mule, second = self._episodes(0.01, rows=(1, 3), days=30)
        amount = self.rng.lognormal(8, 0.6, len(mule))
        delay = self.rng.exponential(0.2 * DAY, len(mule))
        cut = self.rng.uniform(0, 0.12, len(mule))
        received = self._transfers(self._random_cards(len(mule)), second, amount, payee=mule)
        sent_on = self._transfers(mule, second + delay, amount * (1 - cut))
        return pd.concat([received, sent_on])

    def _fan_in(self) -> pd.DataFrame:
        """Many accounts pay one within about a day."""
        collector, second = self._episodes(0.005, rows=(5, 14), days=1.2)
        payer = self._random_cards(len(second))
        return self._transfers(payer, second, self.rng.lognormal(6, 0.5, len(second)), payee=collector)

    def _fan_out(self) -> pd.DataFrame:
        """One account pays many within about a day."""
        card, second = self._episodes(0.01, rows=(5, 14), days=1.2)
        return self._transfers(card, second, self.rng.lognormal(6, 0.5, len(card)))

    def _dormant_account(self) -> pd.DataFrame:
        """A large transfer, late, from an account that is hardly used."""
        card = np.flatnonzero((self.sizes <= 2) & (self.rng.random(self.cards) < 0.05))
        second = self.end * self.rng.uniform(0.7, 1, len(card))
        return self._transfers(card, second, self.rng.lognormal(8, 0.6, len(card)))

    def _round_amounts(self) -> pd.DataFrame:
        """Several transfers in whole thousands."""
        card, second = self._episodes(0.01, rows=(2, 6), days=35)
        thousands = self.rng.integers(1, 9, len(card)).astype(np.float64)
        return self._transfers(card, second, 1000 * thousands)
