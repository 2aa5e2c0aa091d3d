import csv
import io

import numpy as np
import pytest

from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.writers import write_hit_archive
from tests.support import cracktone, shared


def rows_of(*arguments):
    return list(csv.DictReader(io.StringIO(cracktone("ae", "features", *arguments).stdout)))


def test_energy_is_what_the_papers_instrument_gave(pencil_breaks):
    rows = rows_of(shared("data/plb/220426_20deg_4mm_wave.txt"))[:75]
    energies_v2us = [1e6 * float(row["energy_v2s"]) for row in rows]
    assert energies_v2us == pytest.approx(pencil_breaks.instrument_energy[:75], rel=2e-3)  # it keeps the DC offset
    assert (rows[0]["time_s"], rows[0]["channel"]) == ("6.5190000", "1")


def test_every_hit_has_a_row_and_text_stays_text(tmp_path):
    tone_v = np.sin(2 * np.pi * 0.123 * np.arange(1000)) * np.hanning(1000)
    waveforms_v = np.array([tone_v, tone_v * 0, tone_v * np.nan, tone_v.clip(-0.3, 0.3)])
    write_hit_archive(tmp_path / "hits.npz", Hits(waveforms_v, 1e6, labels=np.array(["=1+1", 'a,"b"', "nan%s", "c"])))
    rows = rows_of(tmp_path / "hits.npz", "--gain-db", 40, "--bands", "100,150,500")
    assert [row["label"] for row in rows] == ["'=1+1", 'a,"b"', "nan%s", "c"]
    assert [row["fault"] for row in rows] == ["", "silent", "not finite", "clipped"]
    assert [row["spectral-peak-frequency_hz"] for row in rows] == ["123000", "0", "", "123000"]
    assert float(rows[0]["amplitude_db"]) == pytest.approx(80, abs=0.01)
    assert float(rows[0]["partial-power_100-150khz"]) == pytest.approx(1, abs=1e-4)


def test_a_failure_writes_nothing_and_spares_the_input(plate_hits, tmp_path):
    archive = tmp_path / "hits.npz"
    write_hit_archive(archive, plate_hits)
    (tmp_path / "cut.npz").write_bytes(archive.read_bytes()[:999])
    cracktone("ae", "features", archive, tmp_path / "cut.npz", "-o", tmp_path / "out.csv", succeeds=False)
    assert not (tmp_path / "out.csv").exists()
    assert "also an input" in cracktone("ae", "features", archive, "-o", archive, succeeds=False).stderr
    assert len(rows_of(archive)) == len(plate_hits)
