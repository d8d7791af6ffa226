"""Learns from the real table which rows belong together, and gives entities to rows that have none.

The model is a conditional logit (McFadden's model of discrete choice). A sweep goes through the rows in time order, and
each row chooses among a few options: to join one of the entities that have begun, or to begin a new one.

    P(option) = exp(utility(option)) / sum of exp(utility) over the row's options
    utility(option) = log(prior weight) + sum over the features f of weight[f, cell of the option in f]

A new entity then chooses a profile in the same way. The weights are fitted by maximum likelihood on the choices that
the real rows made.

The words used here:

- A *key* is an attribute whose *values* recur within an entity, such as a device. An entity *holds* those it has had.
- A *measure* is a numeric attribute, such as the amount. It is read as a normal score among the real values.
- A *profile* is the outline of a whole real entity, which a new entity takes as its plan: size, lifetime, and so on.
- A row is *rare* if its class is any but the commonest.
- A sweep either *links* rows without ids, or *follows* the real entities to note their choices for fitting.
- A *glance* is a second, much smaller logit, which shortlists the candidates for the full one.

To read it, start with `linker` and `fitting`, then `sweep` and `features`.

The constants and the features' bins were chosen on the simulator and the retail orders. `benchmarks.linking_accuracy`
checks them on other seeds, splits and rules, and `benchmarks.linking` checks the speed.
"""

from .fitting import fit
from .linker import Linker, Progress

__all__ = ["Linker", "Progress", "fit"]
