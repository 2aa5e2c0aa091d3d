"""Fetching the AE paper's recordings from its authors' repository."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pooch

from cracktone_edge.errors import CracktoneError, InputError
from cracktone_edge.files import write_files
from cracktone_edge.parallel import with_progress

SOURCE = (
    "https://raw.githubusercontent.com/Muir-UCSB/AE_ML_Benchmarking/"
    "aa072b430256b0b4f9df3bb051eb99c733230b39/Data/220426_data_files/"
)
CREDIT = "Recorded and labelled by Muir et al., UC Santa Barbara (github.com/Muir-UCSB/AE_ML_Benchmarking, MIT licence)"
_TIMEOUT_S = 30


def download(folder: Path, source: str) -> int:
    """Fetch the recordings that `folder` lacks from the web folder `source`, and return how many there are in all.

    Nothing is written until every file's SHA-256 is right. Raises `CracktoneError` if a file is wrong or missing.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file; give the name of a folder to write")
    lines = Path(__file__).with_name("recordings.sha256").read_text().splitlines()
    digests = {name: digest for digest, name in map(str.split, lines)}
    lacking = [name for name in digests if not (folder / name).exists()]
    for name in sorted(digests.keys() - lacking):
        if pooch.file_hash(str(folder / name)) != digests[name]:
            raise InputError(f"{folder / name}: differs from the authors' file; move it away, or choose another folder")
    pooch.get_logger().setLevel("WARNING")
    names = with_progress(lacking, "Downloading", len(lacking))
    if contents := {name: _fetch(f"{source.rstrip('/')}/{name}", digests[name]) for name in names}:
        write_files(folder, contents)
    return len(digests)


def _fetch(url: str, sha256: str) -> bytes:
    with TemporaryDirectory() as scratch:
        try:
            fetched = pooch.retrieve(url, sha256, path=scratch, downloader=pooch.HTTPDownloader(timeout=_TIMEOUT_S))
        except OSError as error:  # as every error of requests is
            raise CracktoneError(f"{url}: cannot be fetched ({error})") from error
        except ValueError as error:
            raise CracktoneError(f"{url}: is not the authors' file, as its SHA-256 differs") from error
        return Path(fetched).read_bytes()
