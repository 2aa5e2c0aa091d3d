// The page shows the unit's state and sends the technician's actions. The job itself lives on the unit.

import { drawAcoustic, showStatus, statusOf } from "./acoustic.js";
import { $, $$, bind, element, fill, setAttribute, setText, showParts } from "./dom.js";
import { openDialog, showInForm, valuesOf } from "./forms.js";
import { follow, localDate, send } from "./link.js";
import { fillBench, fillHome, fillJob, linkReports, nameOf, noteValues, reportPath } from "./lists.js";
import { clearTrace, drawMicrowave, extendTrace, showVerdict, verdictOf } from "./microwave.js";
import { connectTone, play } from "./tone.js";

const SETTLE_MS = 600;
const GOOD_NEWS_MS = 6000;

let view = null;
let live = {};
let linked = false;
let outOfTouch = false;
let missedSomeScan = false;
let tab = "work";
let message = null;
let place = "";
let placeAt = 0;
let dateOnItsWay = false;
let settled;

const capitalised = (words) => words.charAt(0).toUpperCase() + words.slice(1);
const scanning = () => Boolean(view?.job?.microwave && view.job.running);

async function act(action, values, control) {
  if (control?.ariaBusy) return false;
  if (control) control.ariaBusy = "true";
  message = null;
  try {
    const reply = await send(action, values);
    if (reply.message) message = { level: "good", words: reply.message };
    return true;
  } catch (error) {
    const words = capitalised(error.message);
    if (control?.form) showInForm(control.form, words);
    else message = { level: "bad", words };
    return false;
  } finally {
    if (control) control.ariaBusy = null;
    if (message) scrollTo(0, 0);
    render();
  }
}

// A gloved finger often taps twice. Ignore taps briefly, so that the second does not land on the next step.
function settle() {
  document.body.classList.add("settling");
  clearTimeout(settled);
  settled = setTimeout(() => document.body.classList.remove("settling"), SETTLE_MS);
}

// Pause on leaving the scan screen: nobody sees the verdict then, and the probe may have been put down.
function pauseScan() {
  if (scanning()) act("pause");
}

function open(id, values) {
  pauseScan();
  openDialog(id, view.job, values);
}

function showTab(name) {
  if (name !== "work") pauseScan();
  tab = name;
  message = null;
  render();
}

function screenOf({ job }) {
  if (!job) return "home";
  if (!job.working) return "stopped";
  if (tab !== "work") return tab;
  return job.step ? "step" : job.kind;
}

function banners(screen) {
  const job = view?.job;
  const working = screen === job?.kind;
  const atWork = working || screen === "step";
  const oldNews = working && job.outcome?.passed && performance.now() - placeAt > GOOD_NEWS_MS;
  const outcome = atWork && !oldNews && job.outcome;
  return [
    outOfTouch && !working && { level: "bad", words: "No link to the unit. Check the Wi-Fi." },
    view?.problem && { level: "bad", words: capitalised(view.problem) },
    screen === "step" && live.link_error && { level: "bad", words: "No link to the board. Check its cable." },
    message && { ...message, button: "OK" },
    !message && outcome?.summary && outcome.passed && { level: "good", words: `✓ ${outcome.summary}` },
    !message && outcome && !outcome.passed && { level: "bad", words: `✗ FAILED. ${outcome.summary}`, advice: outcome.advice },
    screen === "step" && job.weak && { level: "warn", words: "This model is weak.", advice: job.weak },
    job?.notice && { level: "warn", words: job.notice, button: job.notice_is_alarm ? "Silence" : "OK", action: "acknowledge" },
    working && live.drift && !message && { level: "warn", words: "Readings have drifted.", button: "Help", more: true },
    working && live.recheck_in_min <= 0 && { level: "warn", words: "A recheck is due.", button: "Recheck", action: "recheck" },
  ].filter(Boolean);
}

function bannerOf({ level, words, advice, button, action, more }) {
  const onclick = (event) => {
    if (action) return act(action, {}, event.target);
    message = more ? { level: "warn", words: "Drift", advice: live.drift } : null;
    render();
  };
  const text = element("span", {}, words, advice && element("small", {}, advice));
  return element("p", { className: `banner ${level}` }, text, button && element("button", { onclick }, button));
}

function renderView() {
  const { job, closed } = view;
  bind(view);
  setText($("#heading"), job?.asset ?? "cracktone");
  if (view.bench) fillBench(view.bench, act);
  if (job) linkReports(job);
  if (job?.working) fillJob(job, act, open);
  if (job?.step) showParts($("#sketch"), job.step.sketch);
  if (!job) {
    tab = "work";
    fillHome(view, act);
    for (const [name, value] of Object.entries(view.defaults)) $("#start").elements[name].defaultValue = value;
  }
  if (!job?.working) for (const dialog of $$("dialog[open]:not(#unchecked)")) dialog.close();
  if (closed) {
    $("#closed-report").href = reportPath(closed);
    $("#closed-check").className = closed.trusted ? "banner good" : "banner bad";
  }
  const latest = job?.indications?.[0];
  $("#latest").hidden = !latest;
  if (latest) setText($("#latest"), `${nameOf(latest)}: ${latest.position || "add its position"}`);
}

function render() {
  if (!view) return fill($("#banners"), banners(""), bannerOf);
  const screen = screenOf(view);
  const { job } = view;
  for (const section of $$("section")) section.toggleAttribute("hidden", section.id !== screen);
  for (const button of $$("nav button")) setAttribute(button, "aria-current", String(button.dataset.tab === tab));
  const newPlace = JSON.stringify([screen, job?.step?.title, job?.outcome]);
  if (newPlace !== place) {
    [place, placeAt] = [newPlace, performance.now()];
    scrollTo(0, 0);
  }
  fill($("#banners"), banners(screen), bannerOf);
  if (!job?.working) return play("");
  setText($("#recheck-in"), live.recheck_in_min > 0 ? `The next recheck is due in ${live.recheck_in_min} min.` : "");
  if (job.microwave) renderMicrowave(job, screen);
  else renderAcoustic(job, screen);
}

function renderMicrowave(job, screen) {
  const verdict = verdictOf(job, live, linked, missedSomeScan);
  showVerdict(verdict);
  play(job.running ? verdict.state : "");
  $("#rescan").toggleAttribute("hidden", !(job.running && (job.rescan || missedSomeScan)));
  $("#finish-pass").toggleAttribute("hidden", !job.pass.begun || !$("#rescan").hidden);
  if (screen === "microwave") drawMicrowave(job, live, job.running && linked && !live.stale);
}

function renderAcoustic(job, screen) {
  const status = statusOf(job, live, linked);
  showStatus(status);
  play(job.notice_is_alarm ? "alarm" : job.running && status.state === "lost" ? "rescan" : "");
  if (screen === "acoustic") drawAcoustic(job, live);
}

function onState(state, fresh) {
  if (!fresh) missedSomeScan ||= scanning();
  [live, linked, outOfTouch] = [state.live, fresh, false];
  if (state.view) {
    const newJob = state.view.job?.id !== view?.job?.id;
    view = state.view;
    if (newJob) {
      clearTrace();
      missedSomeScan = false;
    }
    renderView();
  }
  extendTrace(state.trace);
  if (!state.dated && !dateOnItsWay) {
    dateOnItsWay = true;
    send("set_date", { date: localDate() }).catch(console.warn).finally(() => (dateOnItsWay = false));
  }
  render();
}

function onStale() {
  missedSomeScan ||= scanning();
  [linked, outOfTouch] = [false, !document.hidden];
  render();
}

async function submit(form) {
  const { action, then } = form.dataset;
  const button = $("button", form);
  const values = form.id === "upload" ? new FormData(form) : valuesOf(form);
  $(".banner", form)?.remove();
  if (form.id === "start") {
    localStorage.setItem("operator", values.operator);
    values.date = localDate();
  }
  if (form.id === "upload" && values.getAll("files").reduce((sum, file) => sum + file.size, 0) >= view.upload_limit_mb * 2 ** 20) {
    return showInForm(form, `That is over the limit of ${view.upload_limit_mb} MB.`);
  }
  if (!(await act(action, values, button))) return;
  form.closest("dialog")?.close();
  if (form.id === "upload") form.reset();
  if (form.id === "start") form.elements.asset.value = "";
  if (then) showTab(then);
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  submit(event.target);
});

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("button");
  const { action, dialog, tab: wanted, then, confirm: warning } = button?.dataset ?? {};
  if (warning && (view.job.step.number > 1 || view.job.step.progress) && !confirm(warning)) return;
  if (button?.closest("section, dialog, #banners")) settle();
  if (wanted) showTab(wanted);
  if (dialog) open(dialog);
  if (action === "run") missedSomeScan = false;
  if (action && (await act(action, {}, button)) && then) showTab(then);
});

$("#latest").onclick = () => open("note", noteValues(view.job.indications[0]));
$("#alarm .sources").onchange = ({ target }) => ($("#alarm form").elements.per_minute.value = view.job.alarms[target.value] ?? "");
$("#start").elements.operator.value = localStorage.getItem("operator") ?? "";
connectTone($("#tone"));
// A hidden page stops asking, which pauses a scan, but it still has to sound an alarm.
follow(onState, onStale, () => document.hidden && !view?.job?.acoustic);
