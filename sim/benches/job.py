"""Inside a bench: what the harness handed over, and what goes back to it.

Both pass through files in the run's own private folder, which is the simulator's working folder.
"""

import pickle
from pathlib import Path
from typing import Any

JOB, OUTCOME = "job.pickle", "outcome.pickle"


def given() -> Any:
    return pickle.loads(Path(JOB).read_bytes())


def hand_back(outcome: object) -> None:
    Path(OUTCOME).write_bytes(pickle.dumps(outcome))
