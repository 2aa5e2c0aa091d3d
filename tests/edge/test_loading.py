import json
import shutil

import pytest

import cracktone_models
from cracktone_edge import InputError, load_model
from tests.support import extra

SHIPPED = ["pencil-breaks", "simulated-plate", "simulated-probe"]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(cracktone_models.folder("simulated-probe"), tmp_path / "model")


def edit(folder, change):
    document = json.loads((folder / "model.json").read_text())
    change(document)
    (folder / "model.json").write_text(json.dumps(document))


@pytest.mark.parametrize("engine", ["table", "onnx", "fixed"])
@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_models_give_their_recorded_verdicts(name, engine):
    if engine == "onnx":
        extra("onnxruntime")
    model = load_model(name, engine)
    checks = model.document["checks"]
    assert model.predict(checks["inputs"]).tolist() == checks["labels"]
    assert [model.predict_one(row) for row in checks["inputs"]] == checks["labels"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda document: document.update(format_version=99), "format version is 99.*upgrade"),
        (lambda document: document.pop("format_version"), "not a cracktone model"),
        (lambda document: document.pop("tables"), '"tables" is missing'),
        (lambda document: document["classes"].reverse(), "digest"),
        (lambda document: document["input"]["tones_hz"].reverse(), "digest"),
        (lambda document: document["checks"]["labels"].reverse(), "check vectors"),
    ],
)
def test_a_changed_model_is_refused_by_name(folder, change, cause):
    edit(folder, change)
    with pytest.raises(InputError, match=cause) as refusal:
        load_model(folder)
    assert str(folder) in str(refusal.value)


def test_another_models_graph_is_refused(folder):
    extra("onnxruntime")
    shutil.copy(cracktone_models.folder("simulated-plate") / "model.onnx", folder)
    with pytest.raises(InputError, match="different models"):
        load_model(folder, "onnx")


def test_a_missing_model_lists_the_shipped_ones(tmp_path):
    with pytest.raises(InputError, match=", ".join(SHIPPED)):
        load_model(tmp_path / "absent")
