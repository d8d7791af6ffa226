# Each project gets a copy. synfid keeps `concurrency` (and, on a cluster, `storage` and
# `run_launcher`) in step with synfid.yaml; any other Dagster setting is yours to add.
telemetry:
  enabled: false
concurrency:
  runs:
    max_concurrent_runs: 2
run_queue:
  dequeue_interval_seconds: 1
# On a thread, a backfill outlives its code location when Dagster stops, and fails.
backfills:
  use_threads: false
code_servers:
  local_startup_timeout: 300
python_logs:
  python_log_level: INFO
nux:
  enabled: false
# Generators' output goes to the event log, so no helper processes need to tail the console.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
