"""How a table leaves a project.

`export` makes the checks for real data, and then writes a *package*: the `plain` files for the team, or the folder for
a `receiver`. A handover is an export of that folder.
"""

from .receiver import hand_over

__all__ = ["hand_over"]
