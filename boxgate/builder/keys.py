"""Keys of all that a build depends on."""

import hashlib
import json
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from boards import tools
from boxgate.settings import BuildOptions
from sw.data.encoder import Encoded
from sw.model import file
from sw.model.model import Model


def tool_versions(options: BuildOptions) -> dict[str, str]:
    """Of the libraries and the programs that this kind of build uses."""
    programs = ["verilator", "iverilog", "yosys", *(["nextpnr"] if options.open_flow else [])]
    libraries = {name: version(name) for name in ("boxgate", "amaranth", "cocotb")}
    return libraries | {name: tools.find(name).version for name in programs}


def build_key(model: Model, options: BuildOptions, rows: Encoded | None) -> str:
    code = source_digest("boxgate", "hw", "sim", "boards", "sw")
    samples = rows and [(part.shape, hashlib.sha256(part.tobytes()).digest()) for part in rows]
    parts = (
        file.digest(model),
        json.dumps(model.info, sort_keys=True),
        options,
        samples,
        code,
        tool_versions(options),
    )
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def source_digest(*packages: str) -> str:
    """Our own source, since a checkout changes without a new version number."""
    total = hashlib.sha256()
    for package in packages:
        for path in sorted(Path(str(files(package))).rglob("*.*")):
            if path.suffix in (".py", ".v", ".jinja"):
                total.update(path.read_bytes())
    return total.hexdigest()
