"""Only pseudo-terminals made here are opened, and the list of ports is a mock."""

import errno
import os

import pytest
from serial.tools.list_ports_common import ListPortInfo

from sw.errors import UserError
from sw.host import serial_line
from sw.host.serial_line import FT2232H, SerialLine, find_port


def port(device, location, serial="A", usb=FT2232H):
    info = ListPortInfo(device, skip_link_detection=True)
    info.vid, info.pid = usb
    info.location, info.serial_number = location, serial
    return info


@pytest.fixture
def plug(monkeypatch):
    return lambda *ports: monkeypatch.setattr(serial_line.list_ports, "comports", lambda: ports)


@pytest.fixture
def terminal():
    far, near = os.openpty()
    with open(far, "r+b", buffering=0) as board:
        yield board, os.ttyname(near)
    os.close(near)


def test_the_uart_is_the_bridges_second_port(plug):
    others = port("acm", "1-3:1.0", usb=(0x2341, 1)), port("built-in", None, usb=(None, None))
    plug(port("usb10", "1-2:1.1"), port("usb9", "1-2:1.0"), *others)
    assert find_port() == "usb10"
    plug(port("usbserial-A1", "20-1"), port("usbserial-A0", "20-1"))
    assert find_port() == "usbserial-A1"


def test_two_boards_or_none_need_a_name(plug):
    plug(port("usb1", "1-2:1.1"), port("usb3", "1-4:1.1"))
    with pytest.raises(UserError, match=r"several boards.*usb1, usb3"):
        find_port()
    plug(port("acm", "1-3:1.0", usb=(0x2341, 1)))
    with pytest.raises(UserError, match=r"no board.*acm"):
        find_port()


def test_a_busy_port(terminal):
    first = SerialLine(terminal[1], 4_000_000)
    with pytest.raises(UserError, match="in use"):
        SerialLine(terminal[1], 4_000_000)
    first.close()
    SerialLine(terminal[1], 4_000_000).close()


def test_a_missing_port_and_a_file_that_is_not_one(tmp_path):
    with pytest.raises(UserError, match="there is no port"):
        SerialLine(str(tmp_path / "none"), 9600)
    (tmp_path / "file").write_text("kept")
    with pytest.raises(UserError, match="as a serial port"):
        SerialLine(str(tmp_path / "file"), 9600)
    assert (tmp_path / "file").read_text() == "kept"


def test_missing_permission(terminal, monkeypatch):
    def denied(*_):
        raise PermissionError(errno.EACCES, "Permission denied")

    with monkeypatch.context() as patch, pytest.raises(UserError, match=r"(?s)permission.*dialout"):
        patch.setattr(os, "open", denied)  # file modes would not stop root
        SerialLine(terminal[1], 9600)


def test_a_pulled_cable(terminal):
    board, name = terminal
    line = SerialLine(name, 4_000_000)
    board.write(b"\0\r\n\x11")
    assert line.exchange(b"\n\x13", 1) == b"\0\r\n\x11"
    assert board.read(10) == b"\n\x13"
    board.close()
    with pytest.raises(UserError, match="was lost"):
        line.exchange(b"x", 1)
    line.close()
