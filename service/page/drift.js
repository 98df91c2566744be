// How the rows that the model has scored differ from its training rows.

import { json } from "./api.js";
import { $, counted, element, percent } from "./dom.js";
import { guarded, reworded } from "./problems.js";
import { modelPath } from "./result.js";
import { state, watch } from "./state.js";

function shiftRow(name, shift, latest) {
  const moved = shift.moved ? "yes" : latest?.moved ? "lately" : shift.p_value === null ? "not tested" : "no";
  const cells = [
    shift.psi?.toFixed(3) ?? "–",
    `${percent(shift.gaps)} (${percent(shift.training_gaps)})`,
    `${percent(shift.withheld)} (${percent(shift.training_withheld)})`,
  ];
  return element("tr", { className: shift.moved || latest?.moved ? "moved" : "" }, element("th", { scope: "row" }, name), ...[moved, ...cells].map((text) => element("td", {}, text)));
}

function driftTable({ score, columns, latest }) {
  const ranked = Object.entries(columns).sort(([, a], [, b]) => b.psi - a.psi);
  const headings = ["Column", "Moved", "PSI", "Gaps", "Withheld"].map((text) => element("th", {}, text));
  const rows = [shiftRow("(the score)", score, latest?.score), ...ranked.map(([name, shift]) => shiftRow(name, shift, latest?.columns[name]))];
  return element("div", { className: "scroll" }, element("table", {}, element("thead", {}, element("tr", {}, ...headings)), element("tbody", {}, ...rows)));
}

async function showDrift() {
  const waiting = element("p", { className: "quiet" }, "Counting…");
  $("drift").replaceChildren(waiting);
  const drift = await json(modelPath("/drift"));
  if (!waiting.isConnected) return;
  const summary = drift.rows
    ? `It has scored ${counted(drift.rows, "row")} since ${drift.since}. The rates of its ${drift.baseline} are in brackets. A column has moved if its PSI is past 0.1, by more than chance.`
    : `It has scored no rows since ${drift.since}. Score a file, or evaluate one.`;
  $("drift").replaceChildren(
    ...drift.warnings.map((each) => element("p", { className: "warning" }, reworded(each.message))),
    ...(drift.rows === null ? [] : [element("p", {}, summary)]),
    ...(drift.rows ? [driftTable(drift)] : []),
  );
}

watch(["tab"], () => state.tab === "drift" && guarded(showDrift)({ target: $("drift") }));
