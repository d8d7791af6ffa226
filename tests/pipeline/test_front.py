"""What `synfid ui` serves beside Dagster."""

import http.client
from contextlib import closing

import pytest

from synfid_pipeline import InputError
from synfid_pipeline.pipeline.front import listening
from tests.support import free_port


def test_only_the_published_files_are_served(tmp_path):
    (output := tmp_path / "results").mkdir()
    for file in (output / "report.html", output / "measures.csv", output / "real.csv", tmp_path / "summary.json"):
        file.write_text(file.name)
    (output / "rules.csv").symlink_to(tmp_path / "summary.json")

    def get(path):
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as link:
            link.request("GET", path)
            return answer.read().decode() if (answer := link.getresponse()).status == 200 else answer.status

    with listening(port := free_port(), output) as front:
        assert front.server_address == ("127.0.0.1", port)
        assert [get(f"/results/{name}") for name in ("", "report.html?x", "measures.csv")] == [
            "report.html",
            "report.html",
            "measures.csv",
        ]
        assert {get(f"/results/{name}") for name in ("real.csv", "rules.csv", "../summary.json", "summary.json")} == {
            404
        }
        with pytest.raises(InputError, match="Choose another with --port"), listening(port, output):
            pass
