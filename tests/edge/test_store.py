import json
import os
import shutil
import sys
from itertools import count

import pytest

import cracktone_models
from cracktone_edge import CracktoneError, load_model, store
from cracktone_edge.model import sealed
from tests.support import cracktone

FILE_EVENTS = ("open", "os.", "shutil.", "sqlite3.")


@pytest.fixture
def old_and_new(tmp_path):
    """Two models that differ in name alone."""
    document = load_model("simulated-probe").document
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "model.json").write_text(json.dumps(sealed(document | {"method": name})))
        (tmp_path / name / "card.html").write_text(name)
    return tmp_path / "old", tmp_path / "new"


def active():
    model = store.choose("microwave", None, simulated=False)
    assert (store.active_folder("microwave") / "card.html").read_text() == model.document["method"]
    return model.document["method"]


def test_install_list_and_roll_back(old_and_new):
    for folder in (*old_and_new, old_and_new[1]):
        cracktone("model", "install", folder)
    for folder in old_and_new:
        shutil.rmtree(folder)
    assert active() == "new"
    cracktone("model", "rollback")
    assert active() == "old"
    assert "no earlier model" in cracktone("model", "rollback", succeeds=False).stderr
    listed = json.loads(cracktone("model", "list", "--json").stdout)["models"]
    assert [(each["name"], each["active"]) for each in listed] == [("old", True), ("new", False)]
    assert "new" in cracktone("model", "install", listed[1]["id"]).stdout
    assert active() == "new"


def test_a_shipped_model_is_the_default_on_a_simulated_board_only(old_and_new):
    shipped = load_model(cracktone_models.FOR_SIMULATED_BOARD["microwave"])
    assert store.choose("microwave", None, simulated=True).id == shipped.id
    with pytest.raises(CracktoneError, match="cracktone mw train"):
        store.choose("microwave", None, simulated=False)
    store.install(old_and_new[0])
    assert store.choose("microwave", None, simulated=True).document["method"] == "old"
    assert store.choose("microwave", old_and_new[1], simulated=False).document["method"] == "new"
    with pytest.raises(CracktoneError, match="cracktone ae train"):
        store.choose("acoustic", None, simulated=False)
    with pytest.raises(CracktoneError, match="for microwave readings"):
        store.choose("acoustic", old_and_new[0], simulated=True)


def test_a_damaged_model_is_neither_installed_nor_gone_back_to(old_and_new):
    old, new = old_and_new
    kept = store.install(old).folder
    store.install(new)
    for folder in (old, kept):
        (folder / "model.json").write_text((folder / "model.json").read_text().replace('"old"', '"odd"'))
    assert "damaged" in cracktone("model", "install", old, succeeds=False).stderr
    assert "damaged" in cracktone("model", "rollback", succeeds=False).stderr
    assert active() == "new"


def finishes_unless_cut(action, step):
    """Run it in a child that dies, with no cleaning up, just before its step-th use of the file system."""
    child = os.fork()
    if not child:
        steps = count()
        sys.addaudithook(lambda event, _: event.startswith(FILE_EVENTS) and next(steps) == step and os._exit(9))
        try:
            action()
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, 9)
    return code == 0


@pytest.mark.parametrize("change", ["install", "reinstall", "rollback"])
def test_a_cut_at_any_step_leaves_the_old_model_or_the_new_one_whole(change, old_and_new, cracktone_home, tmp_path):
    old, new = old_and_new
    for folder in {"install": [old], "reinstall": [new, old], "rollback": [new, old]}[change]:
        store.install(folder)
    before = shutil.copytree(cracktone_home, tmp_path / "before")
    outcomes = []
    for step in count():
        shutil.rmtree(cracktone_home)
        shutil.copytree(before, cracktone_home)
        finished = finishes_unless_cut(store.rollback if change == "rollback" else lambda: store.install(new), step)
        outcomes.append(active())
        store.install(new)
        kept = {path.name for path in (cracktone_home / "models").iterdir()}
        assert kept == {"index.json", "lock", *(each.folder.name for each in store.installed())}
        if finished:
            break
    assert outcomes == sorted(outcomes, reverse=True)
    assert min(outcomes.count("old"), outcomes.count("new")) > 1
