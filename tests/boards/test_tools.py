import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from boards import tools
from boards.install import Bundle
from boards.table import board
from sw.errors import UserError


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache, with mirrors that are empty folders."""
    (tmp_path / "mirror").mkdir()
    for status in ("YOSYS", "VERILATOR", "IVERILOG", "NEXTPNR", "CHIPDB"):
        monkeypatch.delenv(f"BOXGATE_{status}", raising=False)
    monkeypatch.setenv("BOXGATE_CACHE", str(tmp_path / "caché"))
    monkeypatch.setenv("BOXGATE_CONDA_CHANNEL", (tmp_path / "mirror").as_uri())
    monkeypatch.setenv("BOXGATE_DEBIAN_MIRROR", (tmp_path / "mirror").as_uri())
    return tmp_path / "caché"


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


@pytest.mark.parametrize(
    ("name", "setting"), [("yosys", "BOXGATE_CONDA_CHANNEL"), ("nextpnr", "BOXGATE_DEBIAN_MIRROR")]
)
def test_a_failed_download_says_why_and_leaves_nothing(cache, name, setting):
    with pytest.raises(UserError, match=r"cannot download .* from file:") as caught:
        tools.find(name)
    assert setting in caught.value.hint
    assert [path for path in cache.glob("tools/*") if path.suffix != ".lock"] == []


def test_a_missing_keyring_is_not_skipped(cache, monkeypatch):
    monkeypatch.setenv("BOXGATE_DEBIAN_KEYRING", str(cache / "none.gpg"))
    with pytest.raises(UserError, match="cannot be verified"):
        tools.find("nextpnr")


def test_a_cache_that_cannot_be_written(cache):
    cache.touch()
    with pytest.raises(UserError, match=r"cannot install .*\n hint: set BOXGATE_CACHE"):
        tools.find("yosys")


def test_many_callers_install_once_over_an_interrupted_install(cache):
    fetches = []

    class Slow(Bundle):
        def _fetch(self, root, scratch, advance):
            fetches.append(root)
            time.sleep(0.1)
            (root / "whole").touch()

    bundle = Slow("slow", "a slow tool", ("slow",))
    (bundle.folder.with_suffix(".partial") / "root/half").mkdir(parents=True)
    with ThreadPoolExecutor(3) as pool:
        seen = list(pool.map(lambda _: [p.name for p in bundle.install().iterdir()], range(3)))
    assert (seen, len(fetches)) == ([["whole"]] * 3, 1)


def test_status_installs_nothing(cache):
    found = {status.name: status for status in tools.status()}
    assert (found["yosys"].path, found["yosys"].note) == (None, "installs itself on first use")
    assert not cache.exists()


def test_a_path_with_spaces_gets_a_plain_stand_in(tmp_path, monkeypatch):
    monkeypatch.setenv("BOXGATE_CACHE", str(tmp_path / "my cache"))
    folder = tools.cache_dir()
    try:
        assert " " not in str(folder)
        assert folder == tools.cache_dir()
        assert folder.stat().st_mode & 0o077 == 0
    finally:
        shutil.rmtree(folder)


def test_the_users_own_tools_win(cache, tmp_path, monkeypatch):
    for name in ("verilator", "iverilog"):
        monkeypatch.setenv(f"BOXGATE_{name.upper()}", script(tmp_path / name, "echo Own 9.87"))
    assert tools.find("verilator").version == "9.87"
    assert tools.simulator_env()["PATH"].startswith(f"{tmp_path}:")
    assert not cache.exists()


def test_a_wrong_setting_is_named(cache, tmp_path, monkeypatch):
    monkeypatch.setenv("BOXGATE_YOSYS", str(tmp_path / "nothing"))
    monkeypatch.setenv("BOXGATE_CHIPDB", str(tmp_path))
    with pytest.raises(UserError, match=r"BOXGATE_YOSYS is .* not a program"):
        tools.find("yosys")
    with pytest.raises(UserError, match=r"has no chipdb-xc7a50t\.bin"):
        tools.chip_database(board("arty-a7-35"))
    assert "not a program" in tools.status()[0].note


def test_a_failing_tool_gives_its_error_and_its_log(tmp_path, monkeypatch):
    failing = script(tmp_path / "yosys", "echo ERROR: no such module; echo bye; exit 3")
    monkeypatch.setenv("BOXGATE_YOSYS", failing)
    with pytest.raises(
        tools.ToolError, match=r"status 3:\nERROR: no such module\n hint: .*run\.log"
    ):
        tools.find("yosys").run([], log=tmp_path / "run.log")
    assert (tmp_path / "run.log").read_text().endswith("bye\n")
