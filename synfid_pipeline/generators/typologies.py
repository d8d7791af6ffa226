"""What the simulator adds for the aml and ecommerce packs: transfers between accounts, and attacks on a BIN.

Each function gives rows with `card`, `second`, `amount` and `fraud`, and whatever else is not the card's usual.
"""

import numpy as np
import pandas as pd

_DAY = 86400
_BINS = 400_000 + 1237 * np.arange(40)


def bin_of(card: pd.Series) -> np.ndarray:
    return np.asarray(_BINS[card % len(_BINS)])


class Scenes:
    """Draws episodes for cards that are open from the seconds in `opened` until `end`."""

    def __init__(self, opened: np.ndarray, sizes: np.ndarray, end: int, random: np.random.Generator) -> None:
        self.opened, self.sizes, self.end, self.random = opened, sizes, end, random

    def transfers(self) -> pd.DataFrame:
        schemes = [self._structuring, self._pass_through, self._fan_in, self._fan_out, self._waking, self._round]
        laundering = pd.concat([scheme() for scheme in schemes]).assign(fraud=1)
        rows = pd.concat([self._ordinary().assign(fraud=0), laundering], ignore_index=True)
        return rows[(rows["card"] != rows["counterparty"]) & (rows["second"] >= self.opened[rows["card"]])]

    def bin_attacks(self, merchants: int) -> pd.DataFrame:
        """A script tries cards of one issuer at one merchant, seconds apart, and most are declined."""
        first, second = self._episodes(0.003, rows=(8, 20), days=0.01)
        issued = np.ceil((len(self.sizes) - first % len(_BINS)) / len(_BINS)).astype(np.int64)
        card = first % len(_BINS) + len(_BINS) * self.random.integers(issued)
        rows = pd.DataFrame({
            "card": card,
            "second": second,
            "amount": self.random.uniform(0.5, 3, len(card)),
            "merchant": first % merchants,
            "failed": self.random.random(len(card)) < 0.85,
            "fraud": 1,
        })  # fmt: skip
        return rows[second >= self.opened[card]]

    def _episodes(self, share: float, *, rows: tuple[int, int], days: float) -> tuple[np.ndarray, np.ndarray]:
        """For a share of the cards, a few rows each within so many days: each row's card and second."""
        cards = np.flatnonzero(self.random.random(len(self.sizes)) < share)
        counts = self.random.integers(*rows, len(cards), endpoint=True)
        starts = np.repeat(self.random.uniform(self.opened[cards], self.end), counts)
        return np.repeat(cards, counts), starts + self.random.uniform(0, days * _DAY, len(starts))

    def _anyone(self, count: int) -> np.ndarray:
        return self.random.integers(len(self.sizes), size=count)

    def _paid(
        self, card: np.ndarray, second: np.ndarray, amount: np.ndarray, to: np.ndarray | None = None
    ) -> pd.DataFrame:
        counterparty = self._anyone(len(card)) if to is None else to
        return pd.DataFrame({"card": card, "second": second, "amount": amount, "counterparty": counterparty})

    def _ordinary(self) -> pd.DataFrame:
        """To three regular contacts, and often in tens."""
        card = np.repeat(np.arange(len(self.sizes)), self.random.poisson(0.6 * np.sqrt(self.sizes)))
        contacts = self._anyone(3 * len(self.sizes)).reshape(-1, 3)[card, self.random.integers(3, size=len(card))]
        amount = self.random.lognormal(4.6, 1.1, len(card))
        amount = np.where(self.random.random(len(card)) < 0.4, 10 * np.ceil(amount / 10), amount)
        return self._paid(card, self.random.uniform(self.opened[card], self.end), amount, contacts)

    def _structuring(self) -> pd.DataFrame:
        card, second = self._episodes(0.01, rows=(2, 6), days=8)
        return self._paid(card, second, self.random.uniform(8800, 9990, len(card)))

    def _pass_through(self) -> pd.DataFrame:
        """A mule keeps a small cut, and sends the rest on within hours."""
        mule, second = self._episodes(0.01, rows=(1, 3), days=30)
        amount = self.random.lognormal(8, 0.6, len(mule))
        delay, kept = self.random.exponential(0.2 * _DAY, len(mule)), self.random.uniform(0, 0.12, len(mule))
        received = self._paid(self._anyone(len(mule)), second, amount, mule)
        return pd.concat([received, self._paid(mule, second + delay, amount * (1 - kept))])

    def _fan_in(self) -> pd.DataFrame:
        collector, second = self._episodes(0.005, rows=(5, 14), days=1.2)
        return self._paid(self._anyone(len(second)), second, self.random.lognormal(6, 0.5, len(second)), collector)

    def _fan_out(self) -> pd.DataFrame:
        card, second = self._episodes(0.01, rows=(5, 14), days=1.2)
        return self._paid(card, second, self.random.lognormal(6, 0.5, len(card)))

    def _waking(self) -> pd.DataFrame:
        """A large transfer, late, from an account that is hardly used."""
        card = np.flatnonzero((self.sizes <= 2) & (self.random.random(len(self.sizes)) < 0.05))
        return self._paid(
            card, self.end * self.random.uniform(0.7, 1, len(card)), self.random.lognormal(8, 0.6, len(card))
        )

    def _round(self) -> pd.DataFrame:
        card, second = self._episodes(0.01, rows=(2, 6), days=35)
        return self._paid(card, second, 1000.0 * self.random.integers(1, 9, len(card)))
