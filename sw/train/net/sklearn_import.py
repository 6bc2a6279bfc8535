"""Importing scikit-learn's MLPClassifier."""

from typing import Any

import numpy as np

from sw.errors import UserError
from sw.model.model import Model
from sw.train.net.graph import Affine, Graph
from sw.train.net.quantiser import Source, quantise_classifier


def convert_mlp(
    mlp: Any, before: tuple[np.ndarray, np.ndarray] | None, X: Any, y: Any = None
) -> Model:
    """`mlp` behind the map `x @ matrix + offset` that `before` gives, calibrated on all of `X`."""
    if mlp.out_activation_ != "softmax" and mlp.n_outputs_ > 1:
        raise UserError(
            "this MLPClassifier gives several labels a sample", "fit it on one label a sample"
        )
    layers = list(zip(mlp.coefs_, mlp.intercepts_, strict=True))
    graph = Graph((len((before or layers[0])[0]),))
    if before:
        graph.add(Affine(np.asarray(before[0], float).T, np.asarray(before[1], float)))
    for n, (weights, bias) in enumerate(layers):
        activation = mlp.activation if n + 1 < len(layers) else "identity"
        graph.add(Affine(weights.T.astype(float), bias.astype(float), activation))
    return quantise_classifier(Source(graph, np.asarray(mlp.classes_)), X)
