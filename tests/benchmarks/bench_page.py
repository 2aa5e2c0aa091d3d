"""The page in headless Chromium, on a simulated board: with a thousand readings in the job, and with a million."""

import os
import statistics
import threading
import time

import numpy as np

from cracktone_edge import load_model
from cracktone_edge.job.station import Station
from cracktone_edge.records import Records
from cracktone_edge.web.access import Access
from cracktone_edge.web.server import listen_on, serving
from tests.benchmarks.bench_records import fill
from tests.benchmarks.harness import Result
from tests.browser.phone import open_phone

CRACKS = 15
LIMIT_S = 0.1

# A message posted from a frame's callback runs once that frame has been drawn.
_NOTE_WHEN_A_CRACK_IS_DRAWN = """() => {
    window.drawnAt = new Promise(resolve => {
        const panel = document.querySelector("#verdict");
        new MutationObserver((_, observer) => {
            if (panel.dataset.state !== "flaw") return;
            observer.disconnect();
            requestAnimationFrame(() => {
                const { port1, port2 } = new MessageChannel();
                port1.onmessage = () => resolve(Date.now() / 1000);
                port2.postMessage(0);
            });
        }).observe(panel, { attributeFilter: ["data-state"] });
    });
}"""


class CrackUnderTheProbe:
    """Moves the simulated probe between two readings, at any point in a batch, and notes when the next is asked for."""

    def __init__(self, board):
        self.depth_mm = self._placed_mm = 0.0
        self._bench, self._levels = board.bench, board.levels
        board.levels = self._read

    def _read(self, tones_hz):
        if self.depth_mm != self._placed_mm:
            self._placed_mm = self.depth_mm
            self._bench.place(depth_mm=self._placed_mm)
            self.read_at_s = time.time()
        return self._levels(tones_hz)


def delays_s(page, probe):
    for wait_s in np.random.default_rng(0).uniform(0.1, 0.2, CRACKS):
        page.wait_for_selector("#verdict:not([data-state=flaw])")
        page.evaluate(_NOTE_WHEN_A_CRACK_IS_DRAWN)
        time.sleep(wait_s)
        probe.depth_mm = 2.0
        yield page.evaluate("drawnAt") - probe.read_at_s
        probe.depth_mm = 0.0


def seconds_for(work, repeats=5):
    times_s = []
    for _ in range(repeats):
        began_s = time.perf_counter()
        work()
        times_s.append(time.perf_counter() - began_s)
    return statistics.median(times_s)


def results(phone, count):
    size, page = f"{count:,} readings stored", phone.page
    with (
        Records.open(os.path.join(os.environ["CRACKTONE_HOME"], f"{count}.db")) as records,
        Station(records, "sim") as station,
    ):
        job_id = fill(records, load_model("simulated-probe"), count)
        station.stopped = records.update_job(job_id, details={"kind": "microwave", "limits": {}, "patch_passed": True})
        yield Result(f"Take up the job after a restart, {size}", seconds_for(station.resume, 1))
        station.simulated_bench.operate("on sound metal")
        probe = CrackUnderTheProbe(station.board)
        with listen_on("127.0.0.1", 0) as listener, serving(station, Access(), listener) as server:
            threading.Thread(target=server.run, daemon=True).start()
            url = Access().url(listener.getsockname()[1])
            report_url = f"{url}jobs/{job_id}/report.html"

            def load():
                page.goto(url)
                page.wait_for_function("() => !document.querySelector('#microwave').hidden")

            def ask(action):
                page.evaluate("action => import('/static/link.js').then(link => link.send(action))", action)

            yield Result(f"Load the page, {size}", seconds_for(load))
            yield Result(f"Answer a tap, {size}", seconds_for(lambda: ask("pause")))
            yield Result(f"Download the report, {size}", seconds_for(lambda: page.request.get(report_url), 1))
            ask("run")
            measured_s = list(delays_s(page, probe))
            yield Result(
                f"First reading on a crack to the drawn verdict, {size}",
                max(measured_s),
                peer_name="the limit",
                peer=LIMIT_S,
                target=1,
                note=f"slowest of {CRACKS}; median {1000 * statistics.median(measured_s):.0f} ms; simulated, loopback",
            )
            page.goto("about:blank")
            server.close()


def run():
    with open_phone() as phone:
        for count in (1000, 1_000_000):
            yield from results(phone, count)
