"""The report's section on the folders that were handed over."""

from collections.abc import Sequence

from ..results.handover import Receipt
from .page import templates


def with_handovers(page: str, receipts: Sequence[tuple[Receipt, bool]]) -> str:
    """The page is stored under its inputs, and a handover is none of them, so this is added at publication.

    Args:
        receipts: Each with whether this report is the evidence that it rests on.
    """
    if not receipts:
        return page
    return page.replace("</main>", f"{templates().get_template('handovers.html').render(receipts=receipts)}</main>", 1)
