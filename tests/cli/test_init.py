import pytest
import yaml

from synfid_pipeline.study.study import Study
from tests.support import cards
from tests.tables import kinds


@pytest.mark.parametrize("write", [kinds.sqlite, kinds.sqlite_url, kinds.duck, kinds.delta, kinds.glob])
def test_init_takes_every_kind_of_source(write, synfid, tmp_path):
    table = write(cards(), tmp_path)
    where = table.pop("path", None) or table.pop("url")
    flags = [part for side in ("", "synthetic-") for key, own in table.items() for part in (f"--{side}{key}", own)]
    assert synfid("init", tmp_path / "new", "--real", where, "--synthetic", f"mine={where}", *flags).status == 0
    found = synfid("triggers", "--config", tmp_path / "new" / "synfid.yaml", "--json").json
    assert found["real"]["rows"] == len(cards())


def test_init_recognises_a_file_with_no_header(synfid, tmp_path):
    path = kinds.headless(cards()[["card", "time", "amount"]], tmp_path)["path"]
    assert "seems to have no header" in synfid("init", tmp_path, "--real", path).out
    study = Study.load(tmp_path / "synfid.yaml")
    assert study.config.columns == {"entity": "column_1", "time": "column_2"}
    assert len(study.files.real()) == len(cards())


def test_what_init_suggests_can_be_turned_on(project, synfid, tmp_path):
    assert synfid("init", tmp_path, "--real", project.path / "real.csv").status == 0
    config = tmp_path / "synfid.yaml"
    config.write_text(config.read_text().replace("# gates:", "gates:").replace("# assignment:", "assignment:"))
    settings = Study.load(config).config
    assert (settings.gates.decision, settings.assignment) == ("fit", "learned")


def test_init_proposes_a_time_of_two_columns_and_the_built_in_generator(synfid, tmp_path):
    table = cards().assign(Date=lambda rows: rows.time.dt.date, Time=lambda rows: rows.time.dt.time)
    table.drop(columns="time").to_csv(tmp_path / "real.csv", index=False)
    for folder, flags in [("proposed", []), ("given", ["--time", "Date", "--time", "Time"])]:
        assert synfid("init", tmp_path / folder, "--real", tmp_path / "real.csv", *flags).status == 0
        config = yaml.safe_load((tmp_path / folder / "synfid.yaml").read_text())
        assert (config["columns"]["time"], config["generators"]) == (["Date", "Time"], {"ours": {"model": "histories"}})


def test_init_leaves_no_secret_in_clear_and_keeps_paths(project, synfid, tmp_path):
    urls = {
        "postgresql://me:sesame@db/a?sslkey=/k.pem": "postgresql://me:${SYNFID_DB_PASSWORD}@db/a?sslkey=/k.pem",
        "postgresql://db/b?password=sesame2&user=me": "postgresql://db/b?password=${SYNFID_DB_PASSWORD_2}&user=me",
        "snowflake://me@db/c?private_key_file=/k.p8": "snowflake://me@db/c?private_key_file=/k.p8",
        "trino://me:${MINE}@db/d?access_token=${TOKEN}": "trino://me:${MINE}@db/d?access_token=${TOKEN}",
        "bigquery://project?credentials_base64=sesame": "${SYNFID_DB_URL}",
        'trino://db/e?http_headers={"a":"sesame"}': "${SYNFID_DB_URL_2}",
    }
    named = [f"g{number}={url}" for number, url in enumerate(urls)]
    made = synfid("init", tmp_path, "--real", project.path / "real.csv", "--synthetic", *named)
    generators = yaml.safe_load((tmp_path / "synfid.yaml").read_text())["generators"]
    assert [entry["url"] for entry in generators.values()] == list(urls.values())
    assert "sesame" not in str(made) and "SYNFID_DB_URL_2" in made.out
