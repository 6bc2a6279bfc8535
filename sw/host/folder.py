"""What the host needs from a build folder."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sw.errors import UserError
from sw.model.file import digest, load
from sw.model.model import Model
from sw.model.ports import Ports

REBUILD = "name the folder that `boxgate build` wrote, or build again"


@dataclass(frozen=True, eq=False)
class BuildFolder:
    path: Path
    report: dict[str, Any]
    model: Model
    ports: Ports
    build_id: bytes
    baud: int

    @classmethod
    def read(cls, folder: str | os.PathLike[str]) -> BuildFolder:
        path = Path(folder)
        try:
            report = json.loads((path / "report.json").read_bytes())
            build_id, baud = bytes.fromhex(report["build_id"]), int(report["baud"])
            lanes = int(report["ports"]["sample_lanes"]), int(report["ports"]["score_lanes"])
            built_from = report["model_digest"]
            if min(baud, *lanes) < 1:
                raise ValueError("a rate and a count of lanes are positive")
        except OSError as error:
            raise UserError(f"cannot read {error.filename}: {error.strerror}", REBUILD) from error
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{path / 'report.json'} is not a build's report", REBUILD) from error
        model = load(path / "model.npz")
        if digest(model).hex() != built_from:
            raise UserError(f"{path / 'model.npz'} is not the model that was built", REBUILD)
        return cls(path, report, model, Ports.of(model, *lanes), build_id, baud)
