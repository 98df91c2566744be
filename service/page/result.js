// The model or the cross-validation that is shown: its heading, its certificate and its tabs.

import { json } from "./api.js";
import { $, all, element, exactPercent, nameOf } from "./dom.js";
import { runJob, say } from "./jobs.js";
import { download, printing, showReport } from "./reports.js";
import { state, update, watch } from "./state.js";
import { certifiesNothing, claim, targetsOf } from "./wording.js";

export const modelPath = (action = "") => `models/${state.shown.model_id}${action}`;

// `next` is the path of a further page.
export async function listModels(next) {
  const page = await json(next ?? "models?limit=10");
  update({ models: [...(next ? state.models : []), ...page.models], nextModels: page.next });
}

function show(shown) {
  update({ shown, versions: null, trial: null, evaluated: null, tab: "report" });
  history.replaceState(null, "", shown.model_id ? `#${shown.model_id}` : location.pathname);
  $("columns").open = false;
  $("result").focus({ preventScroll: true });
  $("result").scrollIntoView();
}

// `whenNamed` runs as soon as the heading is right, since a report can take seconds.
export async function showModel(model, whenNamed = () => {}) {
  show(model);
  const name = nameOf(model);
  // With no limit on its bins, a card runs to thousands of lines.
  const card = model.options.shapes?.max_bins
    ? [printing("Print the scorecard", modelPath("/scorecard?format=html")), download("Scorecard as CSV", modelPath("/scorecard?format=csv"), `${name}-scorecard.csv`)]
    : [];
  await Promise.all([showReport($("report"), modelPath("/report"), name, ...card, download("Export", modelPath("/export"), `${name}.json`)), readVersions().then(whenNamed)]);
}

function saySaved(model) {
  const waits = state.shown === model && state.versions && state.versions.serving !== model.version;
  say(`Saved as ${nameOf(model)}.${waits ? " It is not served yet." : ""}`);
}

async function readVersions() {
  const { shown } = state;
  const versions = shown.name && (await json(`names/${shown.name}`));
  if (state.shown === shown) update({ versions });
}

export async function showJob(job) {
  if (!job) return;
  const { id, kind, result } = job;
  if (kind !== "fit") say("Done.");
  if (kind === "cv") {
    show({ ...result, job_id: id });
    await showReport($("report"), `jobs/${id}/report`, "cross-validation");
  } else if (kind === "evaluate") {
    if (state.shown?.model_id !== result.model_id) await showModel(await json(`models/${result.model_id}`));
    update({ tab: "evaluate", evaluated: result });
    await showReport($("evaluation"), `jobs/${id}/report`, `${nameOf(result)}-evaluation`);
    $("evaluation").parentElement.scrollIntoView();
  } else {
    await Promise.all([showModel(result, () => saySaved(result)), listModels()]);
  }
}

export const mayDropCertificate = () => !state.shown.certificate || confirm("The new version will have no certificate. Save it all the same?");

// Saves a revision of the model that is shown, which its name does not serve until somebody says so.
export async function revise(makeBody, path = modelPath("/revise")) {
  if (state.work?.isBusy) return;
  await showJob(await runJob(path, () => makeBody(state.shown.name ? { promote: false } : {}), { kind: "fit" }));
}

watch(["shown", "table"], () => ($("welcome").hidden = Boolean(state.shown || state.table)));

function claimLine([rate, side], model) {
  const text = claim(rate, side.target, model);
  return element("p", {}, side.certified ? element("b", {}, `${text}.`) : `Not certified: ${text[0].toLowerCase()}${text.slice(1)}.`);
}

watch(["shown"], () => {
  const { shown } = state;
  $("result").hidden = !shown;
  if (!shown) return;
  for (const each of all("[data-of-model]")) each.hidden = !shown.model_id;
  $("title").textContent = shown.model_id ? nameOf(shown) : "Cross-validation";
  const lead = certifiesNothing(shown) ? "Nothing could be certified, so every row goes to a person." : shown.certificate && `Its certificate, at ${exactPercent(shown.certificate.confidence)} confidence, for new rows like those that it was given:`;
  $("claims").replaceChildren(...(lead ? [element("p", {}, lead), ...targetsOf(shown.certificate).map((each) => claimLine(each, shown))] : []));
});

watch(["tab"], () => {
  for (const each of all("[data-tab]")) each.hidden = !each.dataset.tab.split(" ").includes(state.tab);
  for (const button of $("tabs").children) button.ariaPressed = button.value === state.tab;
});

for (const button of $("tabs").children) button.onclick = () => update({ tab: button.value });
