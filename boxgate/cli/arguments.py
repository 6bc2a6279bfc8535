"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from boards.table import BOARDS
from boxgate.settings import Optimize
from sw.train.options import GateKind, Kernel, Kind, Search

_DATA = (
    "A table (CSV, TSV, xlsx, Parquet), .npz, IDX, LIBSVM, image folder, or - for standard input."
)

Data = Annotated[Path, Argument(metavar="DATA", help=_DATA)]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file, or a build folder.")]
BuildFolder = Annotated[Path, Argument(metavar="DIR", help="The folder that `build` wrote.")]
ModelOutput = Annotated[Path, Option("-o", "--output", help="The model file to write.")]
Json = Annotated[bool, Option("--json", help="Print the figures as JSON on standard output.")]
Label = Annotated[
    str | None, Option(metavar="COLUMN", help="The label's column, by name or number from 1.")
]
Drop = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="A column to leave out. May be repeated.")
]
Spreadsheet = Annotated[
    bool, Option("--spreadsheet", help="Put ' before labels that would run as formulas.")
]

Test = Annotated[
    Path | None, Option(metavar="DATA", help="Measure on these rows, and not by cross-validation.")
]
ModelKind = Annotated[Kind, Option(help="The main classifier.")]
GateChoice = Annotated[
    GateKind, Option(help="The gate; auto takes the one that pays most, or none.")
]
MaxLoss = Annotated[
    float,
    Option(metavar="POINTS", help="Accuracy that quantising, compression and the gate may cost."),
]
Compress = Annotated[bool, Option(help="Keep as few kernel centres or neighbours as will do.")]
SearchKind = Annotated[Search, Option(help="How an SVM's parameters are found.")]
KernelKind = Annotated[Kernel | None, Option(help="An SVM's kernel, if not left to the search.")]
Layers = Annotated[
    str | None, Option(metavar="SHAPE", help="A network's shape, as in conv8,pool,conv16,pool,64.")
]
Epochs = Annotated[int | None, Option(metavar="N", help="A network's passes over the data.")]
Taps = Annotated[
    str | None, Option(metavar="LIST|FILE", help="A filter's taps, as in 1,2,1, or a file of them.")
]
Seed = Annotated[int, Option(metavar="N", help="The seed of all random choices in training.")]
Jobs = Annotated[int, Option(metavar="N", help="Cores to train on; -1 is all of them.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler for the search.")
]

BoardName = Annotated[str, Option("--board", metavar="BOARD", help=f"One of {', '.join(BOARDS)}.")]
Goal = Annotated[Optimize, Option(help="What the plan aims for.")]
Rate = Annotated[
    float | None, Option(metavar="N", help="Take the smallest core that does N samples a second.")
]
