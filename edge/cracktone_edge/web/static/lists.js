// The lists: jobs, models, indications, checks and the simulated bench's controls.

import { $, $$, element, fill, plural } from "./dom.js";
import { choice } from "./forms.js";

const INSTRUMENTS = { microwave: "Microwave", acoustic: "Acoustic emission" };

const text = (words) => words && element("p", {}, words);
const title = (words) => element("h2", {}, words);
const card = (suspect, ...children) => element("div", { className: suspect ? "card suspect" : "card" }, ...children);
const button = (words, onclick, className = "") => element("button", { onclick, className }, words);
const link = (words, href) => element("a", { href, download: "", className: "button" }, words);
const row = (...children) => element("div", { className: "grid" }, ...children);
const sentence = (...parts) => parts.filter(Boolean).join(", ");
const depth = (mm) => mm != null && `${mm.toFixed(1)} mm deep`;
const suspicion = (suspect) => suspect && element("b", {}, "SUSPECT: a reference check failed.");

export const reportPath = (job) => `/jobs/${job.id}/report.html`;

export function fillHome({ instruments, jobs, models }, act) {
  fill($("#instruments"), instruments, (kind, index) => choice("kind", kind, INSTRUMENTS[kind], index === 0));
  fill($("#jobs"), jobs, (job) =>
    card(false, title(job.asset), text(sentence(job.place, job.operator, job.date)), row(link("Report", reportPath(job)), link("Readings", `/jobs/${job.id}/readings.csv`))),
  );
  fill($("#models"), models, (model) =>
    card(
      false,
      title(`${model.name}${model.active ? " (in use)" : ""}`),
      text(`${INSTRUMENTS[model.kind]}, ${model.id}. ${model.summary}`),
      model.can_roll_back && button("Go back to the one before", (event) => act("roll_back_model", { kind: model.kind }, event.target)),
    ),
  );
}

export const nameOf = (found) => `${found.per_minute ? "Alarm" : "Indication"} ${found.number}`;
export const noteValues = (found) => ({ title: nameOf(found), indication: found.id, position: found.position, note: found.note });

export function fillJob(job, act, open) {
  const takeBack = (item) => button("Withdraw", (event) => confirm("Withdraw this entry?") && act("withdraw", { item: item.id }, event.target));
  fill($("#indications"), job.indications, (found) => {
    const { finding } = found;
    const verdict = finding && `${finding.label === found.label ? "Confirmed" : `Corrected to ${finding.label}`}: ${finding.verified_by}`;
    return card(
      found.suspect,
      title(`${nameOf(found)}: ${sentence(found.label, found.depth_mm != null && `about ${depth(found.depth_mm)}`, found.per_minute && `${found.per_minute} a minute`)}`),
      text(sentence(found.time, found.pass && `pass ${found.pass}`, found.position, found.note)),
      verdict && element("b", {}, sentence(verdict, depth(finding.depth_mm))),
      suspicion(found.suspect),
      row(
        button("Position, note", () => open("note", noteValues(found))),
        button("Confirm or correct", () => open("review", { title: `${nameOf(found)}: ${found.label}`, indication: found.id })),
      ),
    );
  });
  $("#older").hidden = job.indications.length >= job.indication_count;
  fill($("#added"), job.missed, (found) =>
    card(false, title(`Added: ${sentence(found.label, depth(found.depth_mm))}`), text(sentence(found.position, found.verified_by, found.note)), takeBack(found)),
  );
  fill($("#checks"), job.checks, (check) => card(!check.passed, title(`${check.name}: ${check.passed ? "passed" : "FAILED"}`), text(`${check.time}. ${check.summary}`)));
  fill($("#examples"), job.examples, (each) => {
    const counts = Object.entries(each.counts).map(([label, count]) => `${label}: ${plural(count, job.acoustic ? "hit" : "sweep")}`);
    return card(each.suspect, title(counts.join(", ")), text(each.verified_by), suspicion(each.suspect), takeBack(each));
  });
  fill($("#gaps"), job.gaps, (gap) => element("p", { className: "banner warn" }, `Gap at ${gap.time}: ${sentence(gap.reason, gap.lost && `${plural(gap.lost, "hit")} lost`)}`));
}

export function fillBench(bench, act) {
  const select = $("#bench select");
  fill(select, bench.scenes, (name) => element("option", {}, name));
  select.value = bench.chosen;
  select.onchange = () => act("operate_bench", { name: select.value }, select);
  fill($("#bench .grid"), bench.controls, (name) => button(name, (event) => act("operate_bench", { name }, event.target)));
}

export function linkReports(job) {
  for (const anchor of $$("a.report")) anchor.href = reportPath(job);
}
