"""Record linkage: learns from the real table which rows belong together, and gives entities to rows that have none.

The model is a conditional logit (McFadden's model of discrete choice). The sampler goes through the rows in time order,
and each row chooses among a few options: to join an existing entity, or to begin a new one.

    P(option) = exp(utility(option)) / sum of exp(utility) over the row's options
    utility(option) = log(prior weight) + sum over the features f of weight[f, cell of the option in f]

A new entity then chooses a template in the same way: the totals of one real entity, such as its size and lifetime,
which become its targets. The weights are fitted by maximum likelihood on the choices that the real rows made.

Rows are compared on match keys, whose exact values recur within an entity (a device), and on quantities (the amount).
A row is rare if its label is any but the commonest.

| Stage                              | Modules                                      |
|------------------------------------|----------------------------------------------|
| Encode the rows                    | `attributes`, `encoder`, `bins`              |
| Find candidates for a row          | `candidates`, `pools`, `features.prefilter`  |
| Score them, and draw one           | `choice_sets`, `features`, `ownership`       |
| Keep the entities' state and sizes | `state`, `controller`                        |
| Fit the weights                    | `estimation`, `logit`                        |

Start with `linker` and `sampler`, which run those stages. `records` and `arrays` declare the data.

The constants and the features' bins were chosen on the simulator and the retail orders. `benchmarks.linking_accuracy`
checks them on other seeds, splits and rules, and `benchmarks.linking` checks the speed.
"""

from .estimation import fit
from .linker import Linker, Progress

__all__ = ["Linker", "Progress", "fit"]
