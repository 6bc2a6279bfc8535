from dataclasses import replace

import numpy as np

from sw.model.decisions import Argmax
from sw.model.gate import OPEN, Gate
from sw.model.stages import Dense
from sw.train.measure import measure
from tests.hw.models import model_of, table

LABELS = ["<b>x</b>", "=1+1", 'a"b,c', "*/ endmodule $x$ |"]


def tiny_model(sign=1):
    weights = sign * np.array([[3, -2, 0], [-3, 2, 1], [0, 3, -3], [1, -3, 2]])
    gate = Gate(
        low=np.array([[12, -OPEN, -OPEN], [-OPEN, 9, -OPEN]]),
        high=np.array([[OPEN, 5, OPEN], [4, OPEN, OPEN]]),
        owners=np.array([0, 1]),
        k=0.25,
    )
    model = model_of(table(3, 0, 15), [Dense(weights, np.arange(4)), Argmax()], gate)
    truth = np.arange(8) % 4
    steps = {"floating point": truth, "gate": np.array([1, *truth[1:]])}
    info = measure(truth, steps, truth == 0, classes=4, method="8 test rows")
    return replace(model, labels=np.array(LABELS), info={"kind": "linear", **info})
