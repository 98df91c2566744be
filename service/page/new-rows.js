// New rows for the model that is shown: to score, or to evaluate it on.

import { call } from "./api.js";
import { $, all, count, element, nameOf, offer, save } from "./dom.js";
import { busy, runJob } from "./jobs.js";
import { Picker } from "./picker.js";
import { guarded } from "./problems.js";
import { modelPath, showJob } from "./result.js";
import { state, update, watch } from "./state.js";

const PREVIEW_LINES = 6;
// The reply has columns of these names already.
const TAKEN = /^(probability|label|unscored|withheld|(reason|contribution|value)_\d+)$/;

const picker = new Picker($("new-file"), (newTable) => update({ newTable }));

async function score() {
  if (state.work?.isBusy) return;
  const [{ shown }, way] = [state, $("explain").value];
  const keep = all(":checked", $("kept-columns")).map((box) => box.value);
  const fields = { model_id: shown.model_id, keep: keep.length ? keep : undefined, explain: way && (way === "largest" ? 3 : { top: 3, toward: way }) };
  const body = await picker.body(fields);
  const name = `${picker.file.name.replace(/\.\w+$/, "")}-scored.csv`;
  const [labels, table] = await busy("Scoring…", async () => {
    const response = await call("predict", { method: "POST", body, headers: { Accept: "text/csv" } });
    // The byte-order mark tells Excel that this is UTF-8.
    return [response.headers.get("X-Labels"), new Blob(["\ufeff", await response.blob()], { type: "text/csv" })];
  });
  const lines = (await table.slice(0, 5_000).text()).split("\n").slice(0, PREVIEW_LINES);
  if (state.shown !== shown) return;
  $("scored").replaceChildren(
    element("p", {}, `${nameOf(shown)} gave ${labels.replace(/(\w+)=(\d+)/g, (_, label, rows) => `${count(rows)} ${label}`)}.`),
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

watch(["shown", "models"], () => {
  const others = state.models.filter((each) => each.model_id !== state.shown?.model_id);
  $("against").replaceChildren(new Option("No other model", ""), ...others.map((each) => new Option(nameOf(each), each.model_id)));
});

$("scoring").onsubmit = guarded(score);
$("evaluating").onsubmit = guarded(evaluate);
