"""Vivado itself is not run: a script stands in for it."""

import re

import pytest

from boards import vivado
from boards.table import BOARDS, board
from sw.errors import UserError


def project(folder, entry):
    (folder / "top.v").write_text("module boxgate_top; endmodule\n")
    return vivado.write_project([folder / "top.v"], entry, folder / "my project")


@pytest.mark.parametrize("name", ["arty-a7-35", "alchitry-au", "arty-s7-50"])
def test_the_project_has_the_open_flows_pins(tmp_path, name):
    script = project(tmp_path, BOARDS[name])
    sites = re.findall(r"LOC (\w+)", script.with_suffix(".xdc").read_text())
    assert sorted(sites) == sorted(pin.site for pin in BOARDS[name].pins.values())
    assert "-period 10.0" in script.with_suffix(".xdc").read_text()
    assert 'add_files "top.v"' in script.read_text()
    assert (script.parent / "top.v").read_text() == (tmp_path / "top.v").read_text()


def test_running_it(tmp_path, monkeypatch):
    script, fake = project(tmp_path, board("nexys4ddr")), tmp_path / "vivado"
    fake.write_text('#!/bin/sh\nfor last; do :; done; test -f "$last" && touch "${last%tcl}bit"\n')
    fake.chmod(0o755)
    monkeypatch.setenv("BOXGATE_VIVADO", str(fake))
    assert vivado.installed()
    assert vivado.run(script).is_file()

    fake.write_text("#!/bin/sh\n")
    with pytest.raises(UserError, match="wrote no bitstream"):
        vivado.run(script)

    monkeypatch.delenv("BOXGATE_VIVADO")
    monkeypatch.setenv("PATH", str(script.parent))
    assert not vivado.installed()
    with pytest.raises(UserError, match="BOXGATE_VIVADO"):
        vivado.run(script)
