"""Not doing twice what has not changed."""

from pathlib import Path
from typing import Any

import joblib

from boards import tools
from boxgate.builder.folder import Build, Folder
from boxgate.builder.keys import build_key, source_digest
from boxgate.settings import BuildOptions
from sw.data.encoder import Encoded
from sw.errors import UserError
from sw.model import file
from sw.model.model import Model
from sw.progress import say
from sw.train.options import Options

_MODELS_KEPT = 16


def cached_training(X: Any, y: Any, options: Options, test: tuple[Any, Any] | None) -> Model:
    """Train, unless the same samples and options were trained on lately."""
    cache = tools.cache_dir() / "models"
    path = cache / f"{joblib.hash((X, y, options, test, source_digest('sw')))}.npz"
    try:
        model = file.load(path)
        say("The data and the options are unchanged, so the model comes from the cache.")
    except UserError:
        from sw.train.pipeline import train

        model = train(X, y, options, test)
        model.save(path)
    for old in sorted(cache.glob("*.npz"), key=lambda p: -p.stat().st_mtime)[_MODELS_KEPT:]:
        old.unlink(missing_ok=True)
    return model


def cached_build(model: Model, output: Path, options: BuildOptions, rows: Encoded | None) -> Build:
    """Build, unless `output` already holds just this build."""
    folder = Folder(output)
    folder.check_free(model)
    if folder.key and folder.holds(build_key(model, options, rows)):
        return folder.result(cached=True)
    from boxgate.builder.steps import build

    build(model, folder, options, rows)
    return folder.result(cached=False)
