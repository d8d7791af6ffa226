"""synfid: does synthetic data behave like real data in a fraud rule engine?

The names here are the public Python interface; the submodules are internal.
"""

from .processes import paused_collector

with paused_collector():
    from .api.assigning import assign_synthetic_entities, compute_entity_size_distribution
    from .api.evaluating import Evaluation, evaluate
    from .api.generating import generate
    from .api.linking import link_entities
    from .api.sql import rules_to_sql
    from .api.triggering import alert_table, trigger_table
    from .errors import InputError

__all__ = [
    "Evaluation",
    "InputError",
    "alert_table",
    "assign_synthetic_entities",
    "compute_entity_size_distribution",
    "evaluate",
    "generate",
    "link_entities",
    "rules_to_sql",
    "trigger_table",
]
