"""The Dagster side: assets, automation, and the launching of runs. Nothing else imports Dagster."""
