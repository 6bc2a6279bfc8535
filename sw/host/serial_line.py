"""A serial port as a `Line`, with a message for each way that it can fail."""

import errno
import time
from contextlib import suppress

import serial
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from sw.errors import UserError

FT2232H = (0x0403, 0x6010)
"""USB vendor and product of every listed board's bridge. Its first port is JTAG."""

_TICK = 0.01
_WRITE_TIMEOUT = 30.0


def usb_ports() -> list[ListPortInfo]:
    """The serial ports that are on USB."""
    return sorted(port for port in list_ports.comports() if port.vid is not None)


def find_port() -> str:
    """The UART of the only board that is plugged in. Opens nothing."""
    ports = usb_ports()
    bridges = [port for port in ports if (port.vid, port.pid) == FT2232H]
    # Where the system gives no interface number, the later name of a bridge's two is the UART.
    uarts = {
        (port.serial_number, (port.location or "").partition(":")[0]): port.device
        for port in bridges
        if not (port.location or "").endswith(".0") or ":" not in (port.location or "")
    }
    if len(uarts) == 1:
        return next(iter(uarts.values()))
    if uarts:
        names = ", ".join(uarts.values())
        raise UserError(f"several boards are plugged in: {names}", "name one with --port")
    others = f" (USB has {', '.join(port.device for port in ports)})" if ports else ""
    raise UserError(
        f"no board's serial port was found{others}",
        "plug the board in with a cable that carries data, name a port with --port, "
        "or simulate the board with --port virtual",
    )


class SerialLine:
    """Holds the port for itself until `close`."""

    def __init__(self, name: str, baud: int) -> None:
        self.name = name
        try:
            self._port = serial.Serial(
                name, baud, timeout=_TICK, write_timeout=_WRITE_TIMEOUT, exclusive=True
            )
        except (OSError, ValueError) as error:
            raise _refusal(name, baud, error) from error
        # Only Linux has the call, and only some drivers the setting. It cuts 16 ms to 1.
        with suppress(AttributeError, NotImplementedError, ValueError):
            self._port.set_low_latency_mode(True)  # pyright: ignore[reportAttributeAccessIssue]

    def now(self) -> float:
        return time.monotonic()

    def exchange(self, data: bytes, timeout: float) -> bytes:
        try:
            if data:
                self._port.write(data)
            first = self._port.read(1)  # waits one tick: changing the timeout reprograms the port
            return first + self._port.read(self._port.in_waiting)
        except serial.SerialTimeoutException as error:
            raise UserError(
                f"{self.name} takes no more bytes", "unplug the board, and plug it in again"
            ) from error
        except OSError as error:
            raise UserError(
                f"the connection to {self.name} was lost",
                "plug the cable back in, load the design again if the board lost power, "
                "and run again on the rows that have no answer",
            ) from error

    def close(self) -> None:
        self._port.close()


def _refusal(name: str, baud: int, error: OSError | ValueError) -> UserError:
    match getattr(error, "errno", None):
        case errno.ENOENT:
            return UserError(
                f"there is no port {name}",
                "plug the board in; `boxgate doctor` lists the ports",
            )
        case errno.EACCES | errno.EPERM:
            return UserError(
                f"you have no permission to open {name}",
                "join the group that owns it (sudo usermod -aG dialout $USER), and log in again",
            )
        case errno.EBUSY | errno.EAGAIN:
            return UserError(
                f"{name} is in use by another program",
                "close the terminal program or the other boxgate that has it open",
            )
    return UserError(
        f"cannot use {name} as a serial port at {baud:,} baud: {error}",
        "name the board's port (`boxgate doctor` lists them), or build with another --baud",
    )
