import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sw.errors import UserError
from sw.model import decisions, stages
from sw.model.file import digest, load, save

KEPT = Path(__file__).parent / "version1"
ANSWERS = json.loads((KEPT / "answers.json").read_text(encoding="utf-8"))


def rewritten(path, header=lambda header: None, **changes):
    """The kept table model, with its header or its arrays changed."""
    with np.load(KEPT / "table.npz") as file:
        arrays = dict(file)
    parsed = json.loads(arrays["boxgate"].tobytes())
    header(parsed)
    arrays["boxgate"] = np.frombuffer(json.dumps(parsed).encode(), np.uint8)
    np.savez(path, **arrays | {name: change(arrays[name]) for name, change in changes.items()})
    return path


@pytest.mark.parametrize("name", ANSWERS)
def test_version_1_files_still_give_their_answers(name):
    assert load(KEPT / f"{name}.npz").predict(ANSWERS[name]["X"]).tolist() == ANSWERS[name]["y"]


def test_the_kept_files_have_every_kind_of_stage():
    used = {type(stage) for name in ANSWERS for stage in load(KEPT / f"{name}.npz").stages}
    kinds = [kind for kind in (vars(stages) | vars(decisions)).values() if isinstance(kind, type)]
    assert used == {k for k in kinds if issubclass(k, stages.Stage) and not k.__abstractmethods__}


@pytest.mark.parametrize("name", ANSWERS)
def test_saving_changes_nothing_and_is_repeatable(name, tmp_path):
    model = replace(load(KEPT / f"{name}.npz"), info={"confusion": np.eye(2, dtype=int)})
    save(model, tmp_path / "a")
    save(again := load(tmp_path / "a"), tmp_path / "b")
    assert digest(again) == digest(model)
    assert again.info == {"confusion": [[1, 0], [0, 1]]}
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["007", "NA", "猫\0"], object),
        np.array([1, 2, 3], object),
        np.array(["a", "b", "c"]),
        np.int8([-1, 0, 9]),
        np.float32([0.1, 0.2, 0.3]),
    ],
)
def test_labels_keep_their_type(labels, tmp_path):
    replace(load(KEPT / "table.npz"), labels=labels).save(tmp_path / "m.npz")
    assert repr(load(tmp_path / "m.npz").labels) == repr(labels)


def test_the_digest_follows_all_but_the_info():
    model = load(KEPT / "table.npz")
    others = [
        replace(model, gate=None),
        replace(model, labels=model.labels[::-1]),
        replace(model, encoder=replace(model.encoder, fill=model.encoder.fill + 1)),
        replace(model, stages=(stages.Distance(model.stages[0].centres + 1), *model.stages[1:])),
    ]
    assert len({digest(each) for each in [model, *others]}) == 5
    assert digest(replace(model, info={"a": 1})) == digest(model)


@given(share=st.floats(0.02, 0.99))
def test_a_truncated_file_is_called_so(share, tmp_path_factory):
    whole, path = (KEPT / "table.npz").read_bytes(), tmp_path_factory.getbasetemp() / "cut.npz"
    path.write_bytes(whole[: int(len(whole) * share)])
    with pytest.raises(UserError, match="cut short"):
        load(path)


@given(data=st.data())
def test_a_flipped_bit_never_gives_another_model(data, tmp_path_factory):
    damaged = bytearray((KEPT / "table.npz").read_bytes())
    damaged[data.draw(st.integers(0, len(damaged) - 1))] ^= 1 << data.draw(st.integers(0, 7))
    (path := tmp_path_factory.getbasetemp() / "flipped.npz").write_bytes(damaged)
    try:
        model = load(path)
    except UserError:
        return
    assert digest(model) == digest(load(KEPT / "table.npz"))


def test_foreign_and_missing_files(tmp_path):
    np.savez(tmp_path / "data.npz", X=[1])
    (tmp_path / "pickle.npz").write_bytes(pickle.dumps([1]))
    for name in ("data.npz", "pickle.npz"):
        with pytest.raises(UserError, match="is not a boxgate model"):
            load(tmp_path / name)
    with pytest.raises(UserError, match="No such file"):
        load(tmp_path / "none.npz")


@pytest.mark.parametrize(
    "change",
    [
        lambda header: header.update(version=2),
        lambda header: header["model"]["stages"][0].update({"class": "Attention"}),
        lambda header: header["model"]["gate"]["fields"].update(tilt=1),
    ],
)
def test_a_newer_file_asks_for_an_upgrade(change, tmp_path):
    with pytest.raises(UserError, match="upgrade boxgate"):
        load(rewritten(tmp_path / "m.npz", change))


def test_the_check_vectors_catch_a_changed_weight(tmp_path):
    load(rewritten(tmp_path / "m.npz"))
    with pytest.raises(UserError, match="does not give the answers"):
        load(rewritten(tmp_path / "m.npz", **{"stages.2.bias": lambda bias: bias + 1}))


def test_loading_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    trap = {"stages.2.bias": lambda _: np.array([Trap()])}
    with pytest.raises(UserError, match="damaged"):
        load(rewritten(tmp_path / "m.npz", **trap))
    assert not (tmp_path / "ran").exists()


def test_only_a_model_is_replaced_and_only_whole(tmp_path, monkeypatch):
    model = load(KEPT / "table.npz")
    np.savez(data := tmp_path / "data.npz", X=[1])
    for path in (data, tmp_path):
        with pytest.raises(UserError, match="left alone"):
            save(model, path)
    save(load(KEPT / "filter.npz"), path := tmp_path / "m.npz")
    save(model, path)

    def full_disk(file, **arrays):
        file.write(b"PK")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez_compressed", full_disk)
    with pytest.raises(UserError, match="No space"):
        save(model, path)
    assert digest(load(path)) == digest(model)
    assert sorted(tmp_path.iterdir()) == [data, path]
