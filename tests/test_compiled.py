import os
import shutil
import subprocess
import sys

import pytest

from synfid_pipeline import compiled

NOTICE = "Compiling synfid's kernels. This happens once per install.\n"
KERNEL = "from synfid_pipeline.compiled import kernel\n@kernel\ndef twice(x: int) -> int: return {}\nprint(twice(21))"
HELPER = "from synfid_pipeline.compiled import helper\nMORE = {}\n@helper\ndef double(x): return {} * x\n"


def run(folder, *arguments):
    """In a package that holds `compiled` alone, as the rest would take longer to import than a kernel to compile."""
    (package := folder / "synfid_pipeline").mkdir(exist_ok=True)
    (package / "__init__.py").touch()
    shutil.copy(compiled.__file__, package)
    variables = os.environ | {"HOME": str(folder), "NUMBA_CACHE_DIR": str(folder / "cache")}
    done = subprocess.run([sys.executable, "-B", *arguments], cwd=folder, capture_output=True, text=True, env=variables)
    return done.stdout, done.stderr


def test_kernels_compile_and_say_so_where_no_folder_is_writable(tmp_path):
    # Numba finds no place for the cache of a source that is not on disk, as for a read-only install and home.
    assert run(tmp_path, "-c", KERNEL.format("2 * x")) == ("42\n", NOTICE)


def test_kernels_run_and_say_what_to_do_where_the_cache_has_no_room(tmp_path):
    full_disk = (
        "from numba.core.caching import IndexDataCacheFile\n"
        "def fail(*_): raise OSError(28, 'No space left on device')\n"
        "IndexDataCacheFile._open_for_write = fail\n"
    )
    (tmp_path / "main.py").write_text(full_disk + KERNEL.format("2 * x"))
    printed, warned = run(tmp_path, "main.py")
    assert printed == "42\n"
    assert "cannot be kept (No space left on device)" in warned and "NUMBA_CACHE_DIR" in warned


def test_an_edit_to_a_helper_or_a_constant_in_another_file_recompiles(tmp_path):
    (tmp_path / "main.py").write_text("from other import MORE, double\n" + KERNEL.format("double(x) + MORE"))
    for more, factor, expected in [(0, 2, ("42\n", NOTICE)), (0, 2, ("42\n", "")), (1, 3, ("64\n", NOTICE))]:
        (tmp_path / "other.py").write_text(HELPER.format(more, factor))
        assert run(tmp_path, "main.py") == expected


def test_a_helper_may_read_a_field_that_has_its_own_name(tmp_path):
    helper = "from synfid_pipeline.compiled import helper\n@helper\ndef real(x): return x.real\n"
    (tmp_path / "main.py").write_text(helper + KERNEL.format("2 * real(x)"))
    assert run(tmp_path, "main.py") == ("42\n", NOTICE)


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_truncated_cache_is_compiled_anew(tmp_path, pattern):
    (tmp_path / "main.py").write_text(KERNEL.format("2 * x"))
    run(tmp_path, "main.py")
    [file] = (tmp_path / "cache").rglob(pattern)
    file.write_bytes(file.read_bytes()[:40])
    assert run(tmp_path, "main.py") == ("42\n", NOTICE)
