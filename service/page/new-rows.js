// New rows for the model that is shown: to score, or to evaluate it on.

import { call, json } from "./api.js";
import { $, all, count, counted, element, nameOf, offer, save } from "./dom.js";
import { busy, runJob } from "./jobs.js";
import { Picker } from "./picker.js";
import { guarded } from "./problems.js";
import { mayDropCertificate, modelPath, revise, showJob } from "./result.js";
import { state, update, watch } from "./state.js";
import { claim, sameTargets, targetsOf } from "./wording.js";

const PREVIEW_LINES = 6;
const MOST_VERSIONS = 50;
// The reply has columns of these names already.
const TAKEN = /^(probability|label|audited|unscored|withheld|(reason|contribution|value)_\d+)$/;

const picker = new Picker($("new-file"), (newTable) => update({ newTable }));

function cause({ kind, column, rows }) {
  const why = kind === "unscored" ? "could not be scored" : `${rows === 1 ? "is" : "are"} withheld, as unlike any in training,`;
  const text = column ? `${why} because of “${column}”` : `${rows === 1 ? "is" : "are"} ${kind} for other reasons`;
  return element("p", { className: "warning" }, `Of the undecided, ${counted(rows, "row")} ${text}. The result says why for each.`);
}

async function score() {
  if (state.work?.isBusy) return;
  const [{ shown }, way] = [state, $("explain").value];
  const keep = all(":checked", $("kept-columns")).map((box) => box.value);
  const fields = { model_id: shown.model_id, keep: keep.length ? keep : undefined, explain: way && (way === "largest" ? 3 : { top: 3, toward: way }) };
  const body = await picker.body(fields);
  const name = `${picker.file.name.replace(/\.\w+$/, "")}-scored.csv`;
  const [headers, table] = await busy("Scoring…", async () => {
    const response = await call("predict", { method: "POST", body, headers: { Accept: "text/csv" } });
    // The byte-order mark tells Excel that this is UTF-8.
    return [response.headers, new Blob(["\ufeff", await response.blob()], { type: "text/csv" })];
  });
  const lines = (await table.slice(0, 5_000).text()).split("\n").slice(0, PREVIEW_LINES);
  if (state.shown !== shown) return;
  $("scored").replaceChildren(
    element("p", {}, `${nameOf(shown)} gave ${headers.get("X-Labels").replace(/(\w+)=(\d+)/g, (_, label, rows) => `${count(rows)} ${label}`)}.`),
    ...JSON.parse(headers.get("X-Undecided") ?? "[]").map(cause),
    element("pre", { tabIndex: 0 }, lines.join("\n")),
    element("button", { type: "button", className: "main", onclick: () => save(table, name) }, "Download the result"),
  );
  $("scored").scrollIntoView({ block: "nearest" });
}

async function evaluate() {
  if (state.work?.isBusy) return;
  const fields = { target: $("new-target").value, by: $("by").value, against: $("against").value };
  await showJob(await runJob(modelPath("/evaluate"), () => picker.body(fields), { kind: "evaluate" }));
}

watch(["shown", "newTable"], () => {
  const { shown, newTable } = state;
  $("scored").replaceChildren();
  $("evaluation").replaceChildren();
  update({ evaluated: null });
  $("keep").hidden = !newTable;
  if (!shown?.model_id) return;
  const columns = newTable?.columns ?? [];
  const others = columns.filter((name) => !shown.features.includes(name)).slice(0, 20);
  const box = (value) => element("input", { type: "checkbox", value, checked: others.includes(value) });
  const offered = columns.filter((name) => !TAKEN.test(name));
  $("kept-columns").replaceChildren(...offered.map((name) => element("label", { className: "choice" }, box(name), ` ${name}`)));
  offer($("new-target"), columns, "None: measure drift alone", shown.options.target);
  offer($("by"), columns, "Nothing");
});

// A model can be compared if it has the same classes, and the file has its columns.
async function offerRivals() {
  const { shown, newTable, models, tab } = state;
  if (tab !== "evaluate" || !shown?.model_id) return;
  const versions = shown.name ? (await json(`models?limit=${MOST_VERSIONS}&name=${shown.name}`)).models : [];
  const ids = new Set([...versions, ...(models ?? [])].map((each) => each.model_id)).difference(new Set([shown.model_id]));
  const found = await Promise.all([...ids].map((id) => json(`models/${id}`).catch(() => null)));
  if (state.shown !== shown || state.newTable !== newTable) return;
  const folded = (value) => [value].flat().map((each) => String(each).toLowerCase()).sort().join("\n");
  const columns = new Set((newTable?.columns ?? shown.features).map(folded));
  const fits = (model) => ["positive", "negative"].every((side) => folded(model.classes[side]) === folded(shown.classes[side])) && model.features.every((name) => columns.has(folded(name)));
  const chosen = $("against").value;
  const options = found.filter((model) => model && fits(model)).map((model) => new Option(nameOf(model), model.model_id, false, model.model_id === chosen));
  $("against").replaceChildren(new Option("No other model", ""), ...options);
}

const mend = (fields) => revise((saving) => picker.body({ target: state.evaluated.options.target, recalibrate: "intercept", ...fields, ...saving }));

watch(["shown", "models", "newTable", "tab"], () => void offerRivals().catch(() => {}));

watch(["evaluated"], () => {
  const { evaluated, shown } = state;
  $("mending").hidden = !evaluated?.metrics || !picker.file;
  if ($("mending").hidden) return;
  const broken = targetsOf(evaluated.certificate_check).filter(([, side]) => side.verdict === "broken");
  const claims = broken.map(([rate, side]) => `“${claim(rate, side.target, shown)}” is broken on these rows. `).join("");
  Object.assign($("finding"), { className: claims ? "warning" : "quiet", textContent: `${claims}These rows can be used for a new version, which is not served until you say so.` });
  $("renew-on-rows").hidden = !shown.certificate;
  $("recalibrate").textContent = shown.certificate ? "Only recalibrate" : "Recalibrate on these rows";
});

$("renew-on-rows").onclick = guarded(() => mend({ thresholds: sameTargets(state.shown.certificate) }));
$("recalibrate").onclick = guarded(() => mayDropCertificate() && mend({}));
$("scoring").onsubmit = guarded(score);
$("evaluating").onsubmit = guarded(evaluate);
