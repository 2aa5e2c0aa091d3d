"""Vallen databases, read-only. The .tradb has the waveforms, and the .pridb the hit list and parametric inputs."""

import math
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from cracktone_edge.acoustic.hit_table import HitTable, listed_table
from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.acoustic.screening import SELF_TEST
from cracktone_edge.arrays import Floats
from cracktone_edge.errors import InputError
from cracktone_edge.readers.folders import vallen_partner
from cracktone_edge.readers.hit_batches import RecordedHit, batches_of
from cracktone_edge.readers.request import BATCH_HITS, NoWaveformsError, Request, check_recording, reporting_damage

_QUERY = """
    SELECT TRAI, Time, Chan, Pretrigger, SampleRate, Samples, DataFormat, TR_mV, Data, Status, Thr
    FROM view_tr_data ORDER BY TRAI
"""
_DAMAGE = (sqlite3.Error, ValueError, TypeError, LookupError, RuntimeError, OverflowError)
_FLAC = 2
_PARAMETRIC_SET, _HIT_SET = 1, 2
_PULSE_SENT_OR_RECEIVED = 1 << 11 | 1 << 6
_V2S_PER_ENERGY_UNIT = 1e-14
_PARAMETRIC = re.compile(r"PA\d+|PCT[AD]")


def read(path: Path, request: Request) -> Iterator[Hits]:
    if path.suffix.lower() == ".pridb":
        path = _partner(path, request)
    if request.options.gain_db is not None:
        request.reporter.notice(f"{path}: states its gain, so --gain-db is not used")
    with reporting_damage(path, "a Vallen transient database", _DAMAGE):
        yield from batches_of(_records(path, request))


def _partner(path: Path, request: Request) -> Path:
    partner = vallen_partner(path, ".tradb")
    message = f"{path}: a .pridb holds no waveforms; they are in its partner, {partner}"
    if not partner.is_file():
        raise NoWaveformsError(f"{message}, which is missing")
    if request.alone:
        raise InputError(message)
    request.reporter.notice(f"{message}, which is read instead")
    return partner


def _records(path: Path, request: Request) -> Iterator[RecordedHit]:
    from vallenae.io import TraDatabase
    from vallenae.io.compression import decode_data_blob

    wanted = request.options.channels
    pulses = set() if request.alone else _listed_pulses(path)
    # vallenae puts the name in a URI without escaping a percent sign.
    with TraDatabase(str(path).replace("%", "%25"), mode="ro") as database:
        total = database.rows()
        if not total:
            raise NoWaveformsError(f"{path}: holds no waveforms")
        for done, row in enumerate(database.connection().execute(_QUERY)):
            index, time_s, channel, pretrigger, rate_hz, samples, encoding, millivolts, blob, status, threshold_uv = row
            if wanted and channel not in wanted:
                continue
            origin = f"{path}, TRAI {index}"
            check_recording(origin, rate_hz, samples)
            if _samples_in(blob, encoding) != samples:
                raise InputError(f"{origin}: damaged, as it does not hold the {samples:,} samples that it declares")
            counts = decode_data_blob(blob, encoding, millivolts, raw=True).reshape(samples)
            pretrigger = int(pretrigger) if 0 <= pretrigger < samples else None
            yield RecordedHit(
                counts,
                millivolts / 1000,
                float(rate_hz),
                pretrigger,
                int(channel),
                float(time_s),
                origin,
                SELF_TEST if (status or 0) & _PULSE_SENT_OR_RECEIVED or index in pulses else "",
                20 * math.log10(threshold_uv) if (threshold_uv or 0) > 0 else math.nan,
            )
            if done % 256 == 0:
                request.reporter.progress(done / total)


def _samples_in(blob: bytes, encoding: int) -> int:
    """A FLAC stream states its length in 36 bits of its first block, and the decoder allocates whatever that says."""
    return int.from_bytes(blob[21:26]) % 2**36 if encoding == _FLAC else len(blob) // 2


def _primary_database(path: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True))


def _listed_pulses(path: Path) -> set[int]:
    """The waveforms, by index, that the partner .pridb marks as test pulses. Empty if it is missing or damaged."""
    query = f"SELECT TRAI FROM ae_data WHERE SetType = {_HIT_SET} AND Status & {_PULSE_SENT_OR_RECEIVED}"
    with suppress(sqlite3.Error), _primary_database(vallen_partner(path, ".pridb")) as database:
        return {index for (index,) in database.execute(query)}
    return set()


def read_list(path: Path, request: Request) -> HitTable:
    """The hits of a .pridb. A parametric input that a hit lacks is interpolated from the parametric records.

    Inputs PA0, PA1 and so on are in mV, as Vallen stores them.
    """
    with reporting_damage(path, "a Vallen primary database", _DAMAGE), _primary_database(path) as database:
        present = [column[0] for column in database.execute("SELECT * FROM view_ae_data LIMIT 0").description]
        inputs = [name for name in present if _PARAMETRIC.fullmatch(name)]
        optional = [name for name in ("Thr", "RiseT", "Counts") if name in present]
        hits = _columns(database, _HIT_SET, ["Time", "Chan", "Status", "Amp", "Dur", "Eny", *optional, *inputs])
        records = _columns(database, _PARAMETRIC_SET, ["Time", *inputs])
    features = {
        "amplitude_db": 20 * np.log10(np.maximum(hits["Amp"], 1)),
        "duration_us": hits["Dur"],
        "energy_v2s": hits["Eny"] * _V2S_PER_ENERGY_UNIT,
    }
    features |= {ours: hits[name] for name, ours in (("RiseT", "rise-time_us"), ("Counts", "counts")) if name in hits}
    if "Thr" in hits:
        features["instrument_threshold_db"] = 20 * np.log10(np.maximum(hits["Thr"], 1))
    parametrics = {}
    for name in inputs:
        values, known = hits[name], np.isfinite(records[name])
        if known.any():
            interpolated = np.interp(hits["Time"], records["Time"][known], records[name][known])
            values = np.where(np.isnan(values), interpolated, values)
        if np.isfinite(values).any():
            parametrics[name.lower()] = values
    channels, statuses = (np.nan_to_num(hits[name]).astype(np.int64) for name in ("Chan", "Status"))
    flags = np.where(statuses & _PULSE_SENT_OR_RECEIVED, SELF_TEST, "")
    return listed_table(hits["Time"], channels, features, parametrics, flags)


def _columns(database: sqlite3.Connection, set_type: int, names: list[str]) -> dict[str, Floats]:
    """Read these columns of the records of one type. A missing value is NaN."""
    cursor = database.execute(f"SELECT {', '.join(names)} FROM view_ae_data WHERE SetType = {set_type} ORDER BY SetID")
    parts = [np.array(rows, np.float64) for rows in iter(lambda: cursor.fetchmany(BATCH_HITS), [])]
    return dict(zip(names, np.concatenate([np.empty((0, len(names))), *parts]).T, strict=True))
