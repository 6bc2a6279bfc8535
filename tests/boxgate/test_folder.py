"""The build folder keeps what is not ours, and never holds half of a build."""

import json

import pytest

from boxgate.builder.folder import MANIFEST, Folder
from sw.errors import UserError
from tests.boxgate.models import tiny_model

MODEL, OTHER = tiny_model(), tiny_model(-1)


def publish(path, key, model, *names):
    folder = Folder(path)
    with folder.workspace() as work:
        model.save(work / "model.npz")
        for name in ("report.json", *names):
            (work / name).write_text(json.dumps(key))
        folder.publish({file.name: file for file in work.iterdir()}, key, model)


def listing(path):
    return {file.name for file in path.iterdir()} - {MANIFEST}


def test_a_new_build_removes_the_old_bitstream_and_keeps_the_users_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    publish(tmp_path, "first", MODEL, "design.bit")
    publish(tmp_path, "second", OTHER, "core.v")
    assert listing(tmp_path) == {"notes.txt", "model.npz", "report.json", "core.v"}


@pytest.mark.parametrize("name", ["core.v", "top.v", "report.json", "design.bit", "model.npz"])
def test_a_file_of_the_users_with_one_of_our_names_is_refused(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(UserError, match="is not from a build"):
        publish(tmp_path, "key", MODEL, "core.v")
    assert (tmp_path / name).read_text() == "mine"


def test_a_model_saved_into_the_folder_builds_there_and_stays_the_users(tmp_path):
    publish(tmp_path, "first", MODEL, "design.bit")
    OTHER.save(tmp_path / "model.npz")
    publish(tmp_path, "second", OTHER)
    assert listing(tmp_path) == {"model.npz", "report.json"}
    with pytest.raises(UserError, match=r"model\.npz is not from a build"):
        publish(tmp_path, "third", MODEL)


def test_a_manifest_reaches_nothing_outside_its_folder(tmp_path):
    (tmp_path / "mine").write_text("mine")
    (folder := tmp_path / "build").mkdir()
    names = {"../mine": "", str(tmp_path / "mine"): ""}
    (folder / MANIFEST).write_text(json.dumps({"key": "", "files": names}))
    publish(folder, "key", MODEL)
    assert (tmp_path / "mine").exists()


def test_a_failure_leaves_the_last_build_whole_and_no_other_bitstream(tmp_path):
    publish(tmp_path, "first", MODEL, "design.bit")
    with pytest.raises(KeyboardInterrupt), Folder(tmp_path).workspace() as work:
        (work / "design.bit").touch()
        raise KeyboardInterrupt
    assert Folder(tmp_path).holds("first")
    assert list(tmp_path.rglob("*.bit")) == [tmp_path / "design.bit"]


def test_a_changed_or_missing_file_is_not_up_to_date(tmp_path):
    publish(tmp_path, "key", MODEL, "design.bit")
    assert Folder(tmp_path).holds("key") and not Folder(tmp_path).holds("another")
    (tmp_path / "design.bit").write_text("damaged")
    assert not Folder(tmp_path).holds("key")
    (tmp_path / "design.bit").unlink()
    assert not Folder(tmp_path).holds("key")


def test_two_builds_cannot_share_a_folder(tmp_path):
    with Folder(tmp_path).workspace(), pytest.raises(UserError, match="another build"):
        publish(tmp_path, "key", MODEL)
