"""Giving an acoustic model's classes the names that its user knows them by."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

import cracktone_models
from cracktone_edge import InputError, load_model
from cracktone_edge.model import Document, check_classes, model_folder
from cracktone_host.acoustic.assembly import trained_model
from cracktone_host.trained import TrainedModel


def renamed(trained: TrainedModel, names: Mapping[str, str]) -> TrainedModel:
    """`names` goes from old to new."""
    return trained_model(_with_names(trained.document, names), trained.check_candidates)


def rename(folder: Path, names: Mapping[str, str], output: Path | None = None) -> None:
    """Write the model, its graph and its card again, in place unless `output` is given."""
    folder = model_folder(folder)
    document = load_model(folder).document
    if document["kind"] != "acoustic":
        raise InputError(f"{folder}: not an acoustic-emission model")
    if output is None and folder == cracktone_models.folder(folder.name):
        raise InputError(f"{folder.name}: a shipped model stays as it is; write a renamed copy with -o")
    trained_model(_with_names(document, names), np.array(document["checks"]["inputs"])).save(output or folder)


def _with_names(document: Document, names: Mapping[str, str]) -> Document:
    for old_name in names:
        if old_name not in document["classes"]:
            raise InputError(f'the model has no class "{old_name}"; it has {", ".join(document["classes"])}')
    classes = [names.get(name, name) for name in document["classes"]]
    check_classes(classes)
    return document | {"classes": classes}
