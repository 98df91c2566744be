// The model or the cross-validation that is shown: its heading, its tabs, pinning and deleting.

import { call, json } from "./api.js";
import { $, all, nameOf } from "./dom.js";
import { say } from "./jobs.js";
import { guarded } from "./problems.js";
import { download, showReport } from "./reports.js";
import { state, update, watch } from "./state.js";

export const modelPath = (action = "") => `models/${state.shown.model_id}${action}`;

// `next` is the path of a further page.
export async function listModels(next) {
  const page = await json(next ?? "models?limit=10");
  update({ models: [...(next ? state.models : []), ...page.models], nextModels: page.next });
}

function show(shown) {
  update({ shown, versions: null, trial: null, tab: "report" });
  $("columns").open = false;
  $("result").focus({ preventScroll: true });
  $("result").scrollIntoView();
}

export async function showModel(model) {
  show(model);
  const name = nameOf(model);
  const card = model.estimator === "additive" && download("Scorecard as CSV", modelPath("/scorecard?format=csv"), `${name}-scorecard.csv`);
  await Promise.all([showReport($("report"), modelPath("/report"), name, card, download("Export", modelPath("/export"), `${name}.json`)), readVersions()]);
}

async function readVersions() {
  const { shown } = state;
  const versions = shown.name && (await json(`names/${shown.name}`));
  if (state.shown === shown) update({ versions });
}

export async function showJob(job) {
  if (!job) return;
  const { id, kind, result } = job;
  if (kind === "cv") {
    show({ ...result, job_id: id });
    await showReport($("report"), `jobs/${id}/report`, "cross-validation");
  } else if (kind === "evaluate") {
    if (state.shown?.model_id !== result.model_id) await showModel(await json(`models/${result.model_id}`));
    update({ tab: "evaluate" });
    await showReport($("evaluation"), `jobs/${id}/report`, `${nameOf(result)}-evaluation`);
    $("evaluation").scrollIntoView();
  } else {
    await Promise.all([showModel(result), listModels()]);
  }
  say(kind === "fit" ? `Saved as ${nameOf(result)}.` : "Done.");
}

async function pin() {
  const { name, version } = state.shown;
  const body = JSON.stringify({ version: state.versions.pinned === version ? null : version });
  update({ versions: await json(`names/${name}`, { method: "PUT", body }) });
  say(`The name ${name} now serves version ${state.versions.serving}.`);
}

async function remove() {
  const { shown, versions } = state;
  const served = versions?.serving === shown.version ? ` Callers of “${shown.name}” are using it now.` : "";
  if (!confirm(`Delete ${nameOf(shown)} for good?${served}`)) return;
  await call(modelPath(), { method: "DELETE" });
  update({ shown: null, versions: null });
  say(`Deleted ${nameOf(shown)}.`);
  await listModels();
}

watch(["shown", "table"], () => ($("welcome").hidden = Boolean(state.shown || state.table)));

watch(["shown", "versions"], () => {
  const { shown, versions } = state;
  $("result").hidden = !shown;
  if (!shown) return;
  for (const each of all("[data-of-model]")) each.hidden = !shown.model_id;
  $("title").textContent = shown.model_id ? nameOf(shown) : "Cross-validation";
  const isPinned = versions?.pinned === shown.version;
  const serves = versions?.serving === shown.version ? "this version" : versions?.serving ? `version ${versions.serving}` : "no version yet";
  $("standing").textContent = versions ? `“${shown.name}” serves ${serves}${versions.pinned ? ", which is pinned" : ""}.` : "";
  $("pin").hidden = !versions;
  $("pin").textContent = isPinned ? "Unpin" : "Pin this version";
  $("delete").hidden = isPinned;
});

watch(["tab"], () => {
  for (const each of all("[data-tab]")) each.hidden = !each.dataset.tab.split(" ").includes(state.tab);
  for (const button of $("tabs").children) button.ariaPressed = button.value === state.tab;
});

for (const button of $("tabs").children) button.onclick = () => update({ tab: button.value });
$("pin").onclick = guarded(pin);
$("delete").onclick = guarded(remove);
