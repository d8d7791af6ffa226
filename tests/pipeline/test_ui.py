"""The real webserver and daemon."""

import sys
from contextlib import suppress

import pytest

from synfid_pipeline.cli.main import main
from tests.servers import graphql, ui
from tests.support import ONLY_P1, RULES, cards, until

pytestmark = pytest.mark.browser
JOB, LINEAGE = "/locations/synfid_pipeline.pipeline.definitions/jobs/evaluate", "/asset-groups"


def runs(port):
    found = graphql(port, "{ runsOrError { ... on Runs { results { status tags { key value } } } } }")
    return [
        (run["status"], {tag["key"]: tag["value"] for tag in run["tags"]}) for run in found["runsOrError"]["results"]
    ]


def settled(port):
    """The statuses, once no run is under way."""
    statuses = {status for status, _ in runs(port)}
    return statuses if statuses <= {"SUCCESS", "FAILURE", "CANCELED"} else None


def select_all(page, count):
    """The buttons select nothing until the dialog has fetched the keys."""
    for position in range(2):
        page.get_by_role("button", name="All", exact=True).nth(position).click()
    return page.get_by_role("dialog").get_by_text(f"{count} partitions", exact=True).count()


def launch_all(page, port, count, path=JOB):
    """Clicks "Materialize all" on a page, for all partitions."""
    page.goto(f"http://127.0.0.1:{port}{path}")
    page.get_by_role("button", name="Materialize all").click()
    until(lambda: select_all(page, count))
    page.get_by_role("button", name="Launch backfill").click()


def backfill(page, port, count, path=JOB):
    """Launches all partitions, and returns how the backfill ended."""
    launch_all(page, port, count, path)
    return end_of_backfill(port)


def end_of_backfill(port):
    def ended():
        query = "{ partitionBackfillsOrError { ... on PartitionBackfills { results { status } } } }"
        statuses = [result["status"] for result in graphql(port, query)["partitionBackfillsOrError"]["results"]]
        return next((status for status in statuses if status.startswith(("COMPLETED", "FAIL"))), None)

    return until(ended, 400)


def published(project):
    exists = (project.path / "results" / "summary.json").exists()
    return {(own["generator"], own["seed"]): own["rows"] for own in project.summary["results"]} if exists else {}


def test_a_partition_and_a_backfill_are_launched_from_the_browser(project, synfid, tmp_path):
    from tests.browsers import chromium

    project.set(seeds=[1, 2])
    with ui(project.path) as port, chromium() as page:
        page.set_default_timeout(60_000)
        page.goto(f"http://127.0.0.1:{port}/assets/velocity_summary?view=partitions")
        page.get_by_role("button", name="Materialize").first.click()
        page.get_by_role("button", name="Confirm").click()  # Dagster's warning that nothing upstream has run.
        for key in ("a", "1"):
            page.get_by_text("Select a partition").first.click()
            item = page.get_by_role("menuitem", name=f"{key} {key}", exact=True)
            item.get_by_text(key, exact=True).filter(visible=True).click()
            page.get_by_text("Launch runs to materialize").click()
        page.get_by_role("button", name="Launch 1 run").click()
        assert until(lambda: settled(port)) == {"SUCCESS"}
        assert [tags["dagster/partition"] for _, tags in runs(port) if "dagster/partition" in tags] == ["a|1"]

        assert backfill(page, port, 4) == "COMPLETED_SUCCESS"
        assert until(lambda: len(published(project)) == 4)
        assert until(lambda: settled(port)) == {"SUCCESS"}
    assert project.summary_bytes == project.summary_from_nothing(tmp_path / "fresh")
    assert synfid("run", "--config", project.config, "--json").json["computed"] == []


def test_materialize_all_hands_nothing_over_and_the_leaderboard_gives_the_answer(project):
    from tests.browsers import chromium

    name = "vendors_second_model"
    project.set(generators={name: "b.parquet", "copula": {"reference": "gaussian_copula"}})
    project.set(layers=ONLY_P1 | {"copying": True}, probes=False)
    project.rules([{"name": "any_payment", "when": "amount > 0", "tolerance": 5}])  # So the table could be handed over.
    with ui(project.path) as port, chromium(1280) as page:
        page.set_default_timeout(90_000)
        assert backfill(page, port, 2, LINEAGE) == "COMPLETED_SUCCESS"
        assert until(lambda: len(published(project)) == 2 and settled(port)) == {"SUCCESS"}
        assert not (project.path / "handover").exists()
        assert "Handed over" not in (project.path / "results" / "report.html").read_text()

        page.goto(f"http://127.0.0.1:{port}/assets/leaderboard")
        page.get_by_text(f"Use {name}. Take the table of seed 42.").wait_for()
        entry = page.get_by_text(f"{name}: fit").bounding_box()
        at_the_edge = page.get_by_role("button", name="Plots").bounding_box()  # The metadata is cut off after it.
        assert entry["x"] + entry["width"] <= at_the_edge["x"] + at_the_edge["width"]


def test_a_backfill_goes_on_after_a_stop_and_a_new_limit_on_runs_takes_effect(project):
    from tests.browsers import chromium

    script = (
        "import os, shutil, sys, time; open('started', 'w')\n"
        "while not os.path.exists('go'): time.sleep(0.2)\n"
        "shutil.copy('b.parquet', sys.argv[1])"
    )
    project.set(generators={"slow": {"command": [sys.executable, "-c", script, "{output}"]}, "a": "a.parquet"})
    with ui(project.path) as port, chromium() as page:
        page.set_default_timeout(90_000)
        launch_all(page, port, 2)
        until((project.path / "started").exists, 240)
    (project.path / "go").touch()
    with ui(project.path) as port:
        assert end_of_backfill(port) == "COMPLETED_SUCCESS"
        assert until(lambda: len(published(project)) == 2 and settled(port)) == {"SUCCESS"}

        def limit():
            with suppress(OSError, ValueError):  # It does not answer while it restarts.
                queue = graphql(port, "{ instance { runQueueConfig { maxConcurrentRuns } } }")["instance"]
                return queue["runQueueConfig"]["maxConcurrentRuns"]

        assert limit() == 2
        project.set(max_concurrent_runs=3)
        until(lambda: limit() == 3, 240)


def test_a_failed_gate_a_typo_and_the_report_as_seen_in_the_browser(project, synfid):
    from tests.browsers import chromium

    project.set(gates={"decision": "fit"}, max_concurrent_runs=1)  # So b, which passes, ends last.
    assert synfid("run", "--config", project.config).status == 1
    with ui(project.path) as port, chromium(1500) as page:
        page.set_default_timeout(90_000)

        def materialize_real_table():
            before = len(runs(port))
            page.goto(f"http://127.0.0.1:{port}/assets/real_events")
            page.get_by_role("button", name="Materialize").first.click()
            until(lambda: len(runs(port)) > before)

        def final_statuses():
            query = '{ assetsLatestInfo(assetKeys: [{path: ["leaderboard"]}, {path: ["report"]}]) '
            query += "{ latestRun { status } } }"
            return {own["latestRun"]["status"] for own in graphql(port, query)["assetsLatestInfo"]}

        page.goto(f"http://127.0.0.1:{port}/assets/leaderboard?view=checks&checkDetail=gates")
        page.get_by_text("a, seed 42: the decision is unfit: spend raises").wait_for()
        page.get_by_text("Failed", exact=True).first.wait_for()

        page.goto(f"http://127.0.0.1:{port}/assets/leaderboard")
        box = page.get_by_text("unfit", exact=True).bounding_box()
        assert box["x"] + box["width"] < 1100
        with page.context.expect_page() as opened:
            page.get_by_role("link", name="/results/report.html").click()
        opened.value.get_by_role("link", name="Rates and ranks").wait_for()
        assert opened.value.url == f"http://127.0.0.1:{port}/results/report.html"

        project.rules([RULES[0], RULES[1] | {"when": "sum(amout) > 300"}])
        materialize_real_table()
        assert until(lambda: final_statuses() == {"FAILURE"} and settled(port), 240)
        project.rules(RULES)
        assert until(lambda: final_statuses() == {"SUCCESS"}, 240)

        project.rules([RULES[0] | {"when": "count( > 2"}])
        until(lambda: len(graphql(port, "{ assetNodes { id } }")["assetNodes"]) == 1)
        page.goto(f"http://127.0.0.1:{port}/asset-groups")
        page.get_by_text("mistake_in_config_or_rules").first.wait_for()


def test_a_failure_late_in_a_backfill_leaves_no_check_green(project, capfd):
    from tests.browsers import chromium

    for name in "ab":  # The real table is fit while nothing looks for copies.
        cards().to_parquet(project.path / f"{name}.parquet")
    project.set(layers=dict.fromkeys(project.get("layers"), False), max_concurrent_runs=1)
    project.set(gates={"b_vr": 1})  # Any table passes it, so only a missing result can fail the check.
    assert main(["run", "--config", str(project.config)]) == 0
    cards().assign(amount=900).to_parquet(project.path / "a.parquet")
    cards().drop(columns="time").to_parquet(project.path / "b.parquet")
    with ui(project.path) as port, chromium(1500) as page:
        page.set_default_timeout(90_000)
        assert backfill(page, port, 2) == "COMPLETED_FAILED"
        until(lambda: project.summary["failed"] and settled(port), 240)
        for check, finding in [
            ("no_decision_worse", "a was fit, and is now unfit. b was fit, and is now failed."),
            ("gates", "b, seed 42: not checked, as it ended in an error. Checked 1 of 2 partitions."),
        ]:
            page.goto(f"http://127.0.0.1:{port}/assets/leaderboard?view=checks&checkDetail={check}")
            page.get_by_text(finding).first.wait_for()
            page.get_by_text("Failed", exact=True).first.wait_for()
        page.goto(f"http://127.0.0.1:{port}/results/report.html")
        page.get_by_text("A decision got worse.").wait_for()

        project.set(schedule={"cron": "99 * * * *"})
        terminal = []
        until(lambda: terminal.append(capfd.readouterr().err) or "not a valid cron schedule" in "".join(terminal))
    assert main(["compare", "--config", str(project.config)]) == 1


def test_the_sensor_sees_edits_through_to_a_new_report(project, synfid):
    project.set(sensor={"interval": 1})
    assert synfid("run", "--config", project.config).status == 0
    with ui(project.path) as port:
        assert [tags["dagster/partition"] for _, tags in runs(port) if "dagster/partition" in tags] in (
            ["a|42", "b|42"],
            ["b|42", "a|42"],
        )
        cards(seed=1, ids=False)[:500].to_parquet(project.path / "a.parquet")
        assert until(lambda: published(project)["a", 42] == 500, 240)
        assert [
            tags.get("dagster/partition")
            for _, tags in runs(port)
            if tags.get("dagster/sensor_name") == "changed_inputs"
        ] == ["a|42"]

        project.set(generators={"a": "a.parquet", "c": {"reference": "real_rows"}})
        project.rules([*RULES, {"name": "brand_new", "when": "amount > 200"}])
        assert until(lambda: ("c", 42) in published(project), 240)
        nodes = graphql(port, "{ assetNodes { assetKey { path } partitionKeys } }")["assetNodes"]
        assert {"assetKey": {"path": ["synthetic_triggers", "brand_new"]}, "partitionKeys": ["a|42", "c|42"]} in nodes
        assert "brand_new" in (project.path / "results" / "report.html").read_text()


def test_the_schedule_regenerates_and_publishes_although_a_generator_fails(project):
    script = (
        "import sys, pandas; calls = open('calls', 'a'); calls.write('x')\n"
        "pandas.read_parquet('a.parquet')[: 300 + calls.tell()].to_parquet(sys.argv[1])"
    )
    mine = {"command": [sys.executable, "-c", script, "{output}"], "nightly": True}
    project.set(generators={"mine": mine, "broken": "absent.csv"}, schedule={"cron": "* * * * *"})
    with ui(project.path) as port:
        assert until(lambda: published(project).get(("mine", 42), 0) >= 302, 400)
        assert project.summary["failed"] == [{"generator": "broken", "seed": 42, "error": "absent.csv does not exist"}]
        assert any(tags.get("dagster/schedule_name") == "nightly" for _, tags in runs(port))
