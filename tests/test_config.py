import jsonschema
import pytest
import yaml

from synfid_pipeline import InputError
from synfid_pipeline.bundle import RULE_PACKS
from synfid_pipeline.config.project import Project


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sedes": [1]}, "unknown key 'sedes'. Did you mean 'seeds'"),
        ({"baseline": {"repeat": 5}}, "baseline: unknown key 'repeat'. Did you mean 'repeats'"),
        ({"generators": {"a": {"comand": ["x"]}}}, "Did you mean 'command'"),
        ({"generators": {"a": {"command": "python gen.py"}}}, "should be a valid list"),
        ({"generators": {"a": {"reference": "copula"}}}, "gaussian_copula"),
        ({"generators": {"../a": "a.csv"}}, "not a usable name"),
        ({"generators": {"a|b": "a.csv"}}, "not a usable name"),
        ({"gates": {"dr_adjustd": 3}}, "Did you mean 'dr_adjusted'"),
        ({"gates": {"P2": 3}}, "the layer 'P2' is turned off"),
        ({"seeds": list(range(1001))}, "2,002 partitions, over the limit"),
        ({"schedule": {"timezone": "Europe/Lundon"}}, "Did you mean 'Europe/London'"),
        ({"schedule": {"cron": "nightly"}}, "five fields"),
        ({"columns": {"entity": "t", "time": "t"}}, "cannot share"),
    ],
)
def test_a_mistake_is_named(project, settings, message):
    project.set(**settings)
    with pytest.raises(InputError, match=message):
        Project.load(project.config)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_names_stay_text_however_the_file_is_saved(tmp_path, encoding):
    text = "real: é.csv\r\ncolumns: {entity: no, time: 010}\r\nseeds: 7\r\n"
    (file := tmp_path / "synfid.yaml").write_bytes(text.encode(encoding))
    config = Project.load(file).config
    assert (config.real.path, config.columns, config.seeds) == ("é.csv", {"entity": "no", "time": "010"}, [7])


def test_the_schemas_accept_what_synfid_does_and_refuse_an_unknown_key(project, synfid):
    generators = {
        "a": "a.csv",
        "b": {"path": "b.csv", "decimal": ","},
        "c": {"command": ["x"]},
        "d": {"reference": "real_rows"},
    }
    project.set(generators=generators)
    for kind, file in (("config", project.config), ("rules", RULE_PACKS / "patterns.yaml")):
        schema, document = synfid("schema", kind).json, yaml.safe_load(file.read_text())
        jsonschema.validate(document, schema)
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(document | {"typo": 1}, schema)
