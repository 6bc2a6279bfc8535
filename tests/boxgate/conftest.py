import csv
import json
import sys
from dataclasses import dataclass

import numpy as np
import pytest

from boxgate import cli
from tests.boxgate.models import tiny_model


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.reader(self.out.splitlines(keepends=True)))

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def command(capfd, monkeypatch, tmp_path):
    """Runs `boxgate` in this process, in an empty folder. Any traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        monkeypatch.setattr(sys, "argv", ["boxgate", *map(str, arguments)])
        capfd.readouterr()
        with pytest.raises(SystemExit) as ended:
            cli.main()
        outcome = Outcome(ended.value.code, *capfd.readouterr())
        assert bool(outcome.code) == fails, outcome.err
        return outcome

    return run


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A model file with a gate and awkward labels, and a table for it."""
    folder = tmp_path_factory.mktemp("tiny")
    tiny_model().save(folder / "tiny.npz")
    np.savetxt(folder / "rows.csv", np.random.default_rng(0).integers(0, 16, (60, 3)), "%d", ",")
    return folder / "tiny.npz", folder / "rows.csv"
