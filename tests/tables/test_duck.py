import subprocess
import sys

import pyarrow as pa

from synfid_pipeline.tables.duck import new_connection

FORKS_AFTER_A_QUERY = """
import duckdb, os, signal, sys
from synfid_pipeline.tables.duck import new_connection

duckdb.default_connection().close()  # DuckDB 1.5 opens it on import, with threads. It is the program's to close.
new_connection().execute("SELECT 1")
if os.fork() == 0:
    signal.alarm(20)
    new_connection().execute("SELECT 1")
else:
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""


def test_connections_do_not_see_each_others_cells():
    connections = [new_connection().register("cells", pa.table({"text": [text]})) for text in "ab"]
    assert [connection.sql("SELECT text FROM cells").fetchall() for connection in connections] == [[("a",)], [("b",)]]


def test_a_forked_process_can_query_and_exit():
    assert subprocess.run([sys.executable, "-c", FORKS_AFTER_A_QUERY], check=False).returncode == 0
