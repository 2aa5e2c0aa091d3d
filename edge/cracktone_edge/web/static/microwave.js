// The microwave screen: verdict, stand-off guide, strip chart and map.

import { ACTION, BAD, GOOD, INK, PAPER, WARN, box, caption, line, surface } from "./canvas.js";
import { $, setAttribute, setText, showParts } from "./dom.js";

const STRIP_READINGS = 600;
const READINGS_A_POINT = 4;
const STRIP_TOP_DB = 4;
const TRAIL_READINGS = 12;
const REGION_COLOURS = { s: GOOD, f: "#ffb0b0", u: PAPER };

let trace = []; // each point: mark, after a break, dB from sound, first tone's dB, second tone's dB
let regions = { of: null };

export function extendTrace(points) {
  trace = [...trace, ...points].slice(-STRIP_READINGS);
}

export function clearTrace() {
  trace = [];
}

// `missed` is true from when this phone loses the link during a scan until the technician taps Scan again.
export function verdictOf(job, live, linked, missed) {
  const rescan = (detail) => ({ state: "rescan", word: "Scan again", detail });
  if (!linked) return rescan("No link to the unit.");
  if (live.link_error) return rescan("No link to the reader. Check its cable.");
  if (!job.running && job.rescan) return rescan("The scan was cut off. Go back over the last stretch.");
  if (!job.running) return { state: "paused", word: job.pass.begun ? "Paused" : "Ready", detail: "Seat the probe on the part." };
  if (live.stale) return rescan("No fresh readings. Wait.");
  if (live.state === "flaw") {
    const error = live.depth_error_mm == null ? "" : ` ± ${live.depth_error_mm.toFixed(1)}`;
    return { state: "flaw", word: live.label, detail: live.depth_mm == null ? "" : `${live.depth_mm.toFixed(1)}${error} mm deep` };
  }
  if (job.rescan || missed) return rescan("The link was lost. Go back over the last stretch.");
  if (live.lifted) return { state: "unknown", word: "Probe lifted", detail: "Seat it, and scan this stretch again." };
  if (live.state === "sound") return { state: "sound", word: live.label, detail: "No indication here." };
  return { state: "unknown", word: "Cannot tell", detail: live.reason };
}

export function showVerdict({ state, word, detail }) {
  const panel = $("#verdict");
  if (panel.dataset.state !== state || !$("strong", panel).textContent) showParts(panel, state);
  setAttribute(panel, "data-state", state);
  setText($("strong", panel), word);
  $("strong", panel).classList.toggle("long", word.length > 5);
  setText($("span", panel), detail);
}

export function drawMicrowave(job, live, fresh) {
  const speed = live.top_speed_mm_s;
  setText($("#speed"), speed ? `Move at ${speed} mm/s at most.` : "");
  if (job.standoff_range_mm) showStandoff(job.standoff_range_mm, fresh ? live.standoff_mm : null, fresh);
  drawStrip(job.tolerance_db);
  drawMap(job, fresh);
}

function showStandoff([low, high], standoff, fresh) {
  const marker = $("#standoff i");
  marker.hidden = standoff == null;
  const share = (standoff - low) / (high - low);
  const advice = share < 0.1 ? "Ease off:" : share > 0.9 ? "Press down:" : "Stand-off";
  const text = standoff == null ? (fresh ? "Seat the probe flat" : "Stand-off") : `${advice} ${standoff.toFixed(2)} mm`;
  setText($("#standoff span"), text);
  marker.style.left = `${100 * Math.min(1, Math.max(0, share))}%`;
}

function drawStrip(toleranceDb) {
  const { pen, width, height } = surface($("#strip"));
  const x = (index) => width - 2 - ((trace.length - 1 - index) * width) / STRIP_READINGS;
  const y = (db) => height - 4 - (height - 8) * Math.sqrt(Math.min(db ?? STRIP_TOP_DB, STRIP_TOP_DB) / STRIP_TOP_DB);
  if (toleranceDb) box(pen, "#bfe8c8", 0, y(toleranceDb), width, height);
  trace.forEach(([mark], index) => mark === "u" && box(pen, WARN, x(index) - 1, 0, 2, height));
  trace.forEach(([mark], index) => mark === "f" && box(pen, BAD, x(index) - 2, 0, 4, 16));
  // There are more readings than pixels, so draw the highest of each group and lose no peak.
  const peaks = [];
  for (let end = trace.length; end > 0; end -= READINGS_A_POINT) {
    const few = trace.slice(Math.max(0, end - READINGS_A_POINT), end);
    peaks.push([x(end - 1), Math.min(...few.map(([, , db]) => y(db)))]);
  }
  line(pen, peaks);
  trace.forEach(([, afterBreak], index) => afterBreak && box(pen, ACTION, x(index) - 2, 0, 4, height));
  for (const db of [1, 3]) caption(pen, `${db}`, 4, y(db) + 5);
}

function paintRegions({ marks, centre_lines_db: centreLines, x_db: [left, right], y_db: [bottom, top] }) {
  const picture = Object.assign(document.createElement("canvas"), { width: marks[0].length, height: marks.length });
  const pen = picture.getContext("2d");
  marks.forEach((row, y) => [...row].forEach((mark, x) => box(pen, REGION_COLOURS[mark], x, marks.length - 1 - y, 1, 1)));
  const at = ([x, y]) => [(picture.width * (x - left)) / (right - left), (picture.height * (top - y)) / (top - bottom)];
  pen.lineCap = "round";
  for (const centreLine of centreLines) line(pen, centreLine.map(at), GOOD, 2.5);
  return picture;
}

function drawMap({ map, model }, fresh) {
  $("#map").parentElement.hidden = !map;
  if (!map) return;
  if (regions.of !== model) regions = { of: model, picture: paintRegions(map) };
  const { pen, width, height } = surface($("#map"));
  const along = (db, [low, high], size) => Math.min(size - 3, Math.max(3, (size * (db - low)) / (high - low)));
  const at = ([first, second]) => [along(first, map.x_db, width), height - along(second, map.y_db, height)];
  pen.drawImage(regions.picture, 0, 0, width, height);
  const trail = trace.slice(-TRAIL_READINGS).filter((point) => point[3] != null && point[4] != null).map((point) => at(point.slice(3)));
  if (!fresh || !trail.length) return;
  line(pen, trail, ACTION, 1.5);
  for (const [colour, lineWidth] of [[PAPER, 7], [INK, 3.5]]) {
    Object.assign(pen, { strokeStyle: colour, lineWidth });
    pen.beginPath();
    pen.arc(...trail.at(-1), 7, 0, 2 * Math.PI);
    pen.stroke();
  }
}
