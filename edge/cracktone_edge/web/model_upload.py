"""From the files that a phone sends to a model folder."""

import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO

from werkzeug.datastructures import FileStorage
from werkzeug.utils import secure_filename

from cracktone_edge.errors import InputError
from cracktone_edge.model import CARD_NAME, DOCUMENT_NAME, GRAPH_NAME

MAX_UPLOAD_BYTES = 32 * 2**20
"""For the upload, and again for each file unpacked from it."""

_PARTS = (DOCUMENT_NAME, GRAPH_NAME, CARD_NAME)


@contextmanager
def model_folder(uploads: Iterable[FileStorage]) -> Iterator[Path]:
    """A passing folder with the model's files, which came loose or as one zip file."""
    parts: dict[str, bytes] = {}
    folder_name = "uploaded"
    for upload in uploads:
        sent = PurePosixPath(upload.filename or "")
        zipped = sent.suffix.lower() == ".zip"
        if zipped:
            folder_name = secure_filename(sent.stem)[:60] or folder_name
        for name, content in _unzipped(upload.stream, sent.name) if zipped else [(sent.name, upload.read())]:
            if name in parts:
                raise InputError(f"{sent.name}: there is more than one {name}; send one model at a time")
            if name in _PARTS:
                parts[name] = content
    if DOCUMENT_NAME not in parts:
        raise InputError(f"no {DOCUMENT_NAME} was sent; choose a zip file of the model's folder, or the files in it")
    with TemporaryDirectory() as parent:
        folder = Path(parent, folder_name)
        folder.mkdir()
        for name, content in parts.items():
            (folder / name).write_bytes(content)
        try:
            yield folder
        except InputError as error:
            raise InputError(str(error).replace(str(folder), folder_name)) from error


def _unzipped(stream: IO[bytes], archive_name: str) -> Iterator[tuple[str, bytes]]:
    try:
        with zipfile.ZipFile(stream) as archive:
            for entry in archive.infolist():
                name = PurePosixPath(entry.filename).name
                if name not in _PARTS:
                    continue
                # zipfile bounds what it unpacks for these two methods only.
                if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise InputError(f"{archive_name}: packed by an unusual method; make an ordinary zip file")
                if entry.file_size > MAX_UPLOAD_BYTES:
                    raise InputError(f"{archive_name}: its {name} is over the limit of {MAX_UPLOAD_BYTES >> 20} MB")
                with archive.open(entry) as part:
                    yield name, part.read(MAX_UPLOAD_BYTES)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{archive_name}: damaged, locked or not a zip file") from error
