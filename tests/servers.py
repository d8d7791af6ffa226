"""Starts `synfid ui` and other servers for a test, and ends them."""

import getpass
import http.client
import json
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

from tests.support import SYNFID, alive, free_port, until


def heed_ctrl_c():
    """A shell's background jobs ignore SIGINT, and so would all that the tests start."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextmanager
def running(command, **options):
    """Kills the process and its descendants on leaving."""
    process = psutil.Popen([str(part) for part in command], preexec_fn=heed_ctrl_c, **options)
    try:
        yield process
    finally:
        kill(process)


def kill(process):
    with suppress(psutil.NoSuchProcess):
        for own in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                own.kill()
    process.wait()


@contextmanager
def postgres(password=None):
    """Yields the port of a server on loopback, whose user is `synfid`."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    programs, port = Path(initdb).resolve().parent, free_port()
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # Postgres refuses to run as root.
            shutil.chown(folder, "postgres")
            options["user"] = "postgres"
        Path(folder, "password").write_text(password or "")
        login = ["-A", "scram-sha-256", "--pwfile", "password"] if password else ["-A", "trust"]
        subprocess.run(
            [programs / "initdb", "-ND", "data", "-U", "synfid", "-E", "UTF8", *login], check=True, **options
        )
        with running(
            [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", folder, "-F"], **options
        ):
            ready = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
            until(lambda: subprocess.run(ready).returncode == 0)
            yield port


@contextmanager
def mariadb(*settings):
    """Yields the port of a server on loopback, which lets any user in."""
    search = f"{os.environ['PATH']}{os.pathsep}/usr/sbin"
    server, port = shutil.which("mariadbd", path=search), free_port()
    assert server, "install MariaDB: apt-get install mariadb-server"
    with tempfile.TemporaryDirectory() as folder:
        places = [f"--datadir={folder}", f"--socket={folder}/socket", f"--pid-file={folder}/pid"]
        network = ["--bind-address=127.0.0.1", f"--port={port}", "--skip-grant-tables"]
        command = [server, "--no-defaults", f"--user={getpass.getuser()}", *places, *network, *settings]
        with running(command, stderr=subprocess.DEVNULL) as process:
            until(lambda: any(link.status == "LISTEN" for link in process.net_connections()))
            yield port


def graphql(port, query):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as link:
        link.request("POST", "/graphql", json.dumps({"query": query}), {"Content-Type": "application/json"})
        return json.load(link.getresponse())["data"]


@contextmanager
def ui(folder, synfid=SYNFID):
    """Yields the port. Checks that it listens on loopback only, and that Ctrl-C ends all that it started."""
    port = free_port()
    with running([*synfid, "ui", "--port", port], cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        assert f"http://127.0.0.1:{port}" in server.stdout.readline()
        listening = set()
        for child in server.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                listening |= {own.laddr.ip for own in child.net_connections() if own.status == "LISTEN"}
        assert listening == {"127.0.0.1"}
        yield port
        family = server.children(recursive=True)
        server.send_signal(signal.SIGINT)
        assert server.wait(60) == 0
        assert until(lambda: not any(map(alive, family)), 10)
