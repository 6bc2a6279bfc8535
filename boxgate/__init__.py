"""From labelled data to a bit-exact classifier on a Xilinx FPGA.

Each name loads on first use, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from boxgate.api import build, convert, core, load, train
    from boxgate.builder.folder import Build
    from sim.virtual import VirtualBoard
    from sw.errors import UserError
    from sw.host.device import Device
    from sw.model.model import Model
    from sw.train.estimator import SearchSVC

_HOMES = {
    "Build": "boxgate.builder.folder",
    "Device": "sw.host.device",
    "Model": "sw.model.model",
    "SearchSVC": "sw.train.estimator",
    "UserError": "sw.errors",
    "VirtualBoard": "sim.virtual",
}

__all__ = [
    "Build",
    "Device",
    "Model",
    "SearchSVC",
    "UserError",
    "VirtualBoard",
    "build",
    "convert",
    "core",
    "load",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'boxgate' has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, "boxgate.api")), name)


def __dir__() -> list[str]:
    return __all__
