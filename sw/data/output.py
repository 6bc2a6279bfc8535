"""Writing answers as CSV, and keeping outputs off the inputs."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from sw.data.labels import NUMBER, label_texts
from sw.errors import UserError
from sw.progress import say
from sw.remarks import named

if TYPE_CHECKING:
    from sw.model.model import Answers, Model


class AnswerWriter:
    """Writes `label,by` rows, or a filter's rows of values, in UTF-8, a batch at a time."""

    def __init__(self, stream: BinaryIO, model: Model, spreadsheet: bool = False) -> None:
        self._stream, self._model = stream, model
        if model.labels is None:
            self._header = ",".join(f"y{n}" for n in range(model.tensors[-1].size)) + "\n"
            return
        self._header = "label,by\n"
        cells = label_cells(model.labels, spreadsheet=spreadsheet)
        self._lines = np.array([[f"{cell},main\n", f"{cell},gate\n"] for cell in cells], object)
        if not spreadsheet and (live := list(filter(_is_formula, label_texts(model.labels)))):
            say(f"a spreadsheet would run {named(live)} as a formula; --spreadsheet prevents that")

    def write(self, answers: Answers) -> None:
        if self._model.labels is None:
            rows = self._model.decode(answers.values).tolist()
            lines = [",".join(map(repr, row)) + "\n" for row in rows]
        else:
            lines = self._lines[answers.values, answers.by_gate.astype(int)].tolist()
        self._stream.write((self._header + "".join(lines)).encode(errors="surrogateescape"))
        self._stream.flush()
        self._header = ""


def label_cells(labels: np.ndarray, *, spreadsheet: bool = False) -> list[str]:
    """Labels as CSV cells. For a `spreadsheet`, an apostrophe keeps a formula from running."""
    cells = []
    for text in label_texts(labels):
        formula = _is_formula(text)
        text = "'" + text if formula and spreadsheet else text
        plain = text == text.strip() and not formula and not re.search(r'[",;\t\r\n]', text)
        cells.append(text if plain else '"' + text.replace('"', '""') + '"')
    return cells


def _is_formula(text: str) -> bool:
    text = text.strip()
    return len(text) > 1 and text[0] in "=+-@" and not NUMBER.fullmatch(text)


def protect_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse an output that is an input under any name, or lies in an input folder."""
    sources = [path for path in inputs if os.path.exists(path)]
    for output in outputs:
        real = Path(os.path.realpath(output))
        places = [place for place in (real, *real.parents) if os.path.exists(place)]
        for source in sources:
            if any(os.path.samefile(place, source) for place in places):
                harm = "be written into" if source.is_dir() else "overwrite"
                raise UserError(
                    f"the output {output} would {harm} the input {source}",
                    "name another place with -o",
                )
