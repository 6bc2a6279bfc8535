import re

import pytest

from boards import tools
from boards.program import arguments, program
from boards.table import BOARDS, board
from sw.errors import UserError

ARTY = board("arty-a7-35")


@pytest.fixture
def loader(tmp_path, monkeypatch):
    """Stand in for openFPGALoader, so that no test reaches a real board."""

    def install(body):
        path = tmp_path / "loader"
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        monkeypatch.setenv("BOXGATE_OPENFPGALOADER", str(path))
        (tmp_path / "my design.bit").touch()
        return tmp_path / "my design.bit"

    return install


@pytest.mark.parametrize("flash", [False, True])
def test_only_flash_writes_the_flash(loader, tmp_path, flash):
    bitstream = loader(f'printf "%s\\n" "$@" > "{tmp_path}/seen"')
    program(bitstream, ARTY, flash)
    seen = (tmp_path / "seen").read_text().splitlines()
    assert (seen[:2], seen[-1]) == (["--board", "arty_a7_35t"], str(bitstream))
    assert ("--write-flash" in seen) == flash


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("unable to open ftdi device: -3 (device not found)", "no Arty A7-35 is plugged in"),
        ("unable to open ftdi device: -4 (usb_open() failed)", "no permission"),
        ("unable to open ftdi device: -5 (unable to claim usb device)", "another program"),
        ("mismatch between target's idcode and bitstream idcode", "is not the Arty A7-35"),
        ("something new", "something new"),
    ],
)
def test_each_failure_has_its_message(loader, output, message):
    with pytest.raises(UserError, match=message):
        program(loader(f'echo "{output}"; exit 1'), ARTY)


def test_a_missing_bitstream(tmp_path):
    with pytest.raises(UserError, match="no bitstream"):
        program(tmp_path / "design.bit", ARTY)


@pytest.mark.slow
def test_the_real_loader_knows_our_flags_and_boards(tmp_path):
    real = tools.find("openFPGALoader")
    flags = set(re.findall(r"--[\w-]+", real.run(["--help"])))
    names = real.run(["--list-boards"]).split()
    for entry in BOARDS.values():
        assert entry.programmer in names
        used = arguments(tmp_path, entry, True) + arguments(tmp_path, entry, False)
        assert {word for word in used if word.startswith("--")} <= flags
