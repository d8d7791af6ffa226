"""Learns from the real table which rows belong together, and gives entities to rows that have none."""

from .fitting import fit
from .linker import Linker, Progress

__all__ = ["Linker", "Progress", "fit"]
