# Each project gets a copy. synfid keeps `concurrency` (and, on a cluster, `storage` and
# `run_launcher`) in step with synfid.yaml; any other Dagster setting is yours to add.
telemetry:
  enabled: false
concurrency:
  runs:
    max_concurrent_runs: 2
run_queue:
  dequeue_interval_seconds: 1
code_servers:
  local_startup_timeout: 300
