import { access, call, curlCommand, json, runJob, upload } from "./api.js";
import { showBand } from "./band.js";

const $ = (id) => document.getElementById(id);
const READING_FIELDS = ["header", "header_row", "skip_rows", "separator", "encoding", "sheet"];
const EVENT_WORDS = /^(1|1\.0|true|yes|y|pos|positive)$/i;

let labelsByColumn = new Map();
let chosenThresholds = null;
let running = null;

// Runs an action, and shows what goes wrong with it.
const guarded = (action) => async (event) => {
  event?.preventDefault();
  $("error").textContent = "";
  try {
    await action(event);
  } catch (error) {
    $("status").textContent = error.name === "AbortError" ? "Cancelled." : "";
    if (error.name !== "AbortError") $("error").textContent = error.message;
    if (error.status === 422) $("more").open = true;
    if (error.status === 401) $("key-form").hidden = false;
  }
};

function extraFields() {
  try {
    return { ...JSON.parse($("fields").value.trim() || "{}") };
  } catch (error) {
    throw new Error(`More fields: this is not JSON. ${error.message}`);
  }
}

function fill(select, values, chosen) {
  select.replaceChildren(new Option("Choose…", ""), ...values.map((value) => new Option(value, value)));
  select.value = chosen ?? "";
}

function offerLabels() {
  const labels = labelsByColumn.get($("target").value) ?? [];
  fill($("positive"), labels, labels.find((label) => EVENT_WORDS.test(label)));
  $("positive").required = labels.length > 0;
}

async function readColumns() {
  const [file] = $("file").files;
  if (!file) return;
  $("status").textContent = "Reading the file…";
  const fields = Object.entries(extraFields()).filter(([name]) => READING_FIELDS.includes(name));
  const table = await json("columns", upload(file, Object.fromEntries(fields)));
  const before = $("target").value;
  labelsByColumn = new Map(Object.entries(table.labels));
  if (!table.columns.includes(before)) chosenThresholds = null;
  const [positive, twoWay] = [$("positive").value, table.columns.findLast((name) => labelsByColumn.get(name)?.length === 2)];
  fill($("target"), table.columns, table.columns.includes(before) ? before : twoWay);
  offerLabels();
  if ($("target").value === before && labelsByColumn.get(before)?.includes(positive)) $("positive").value = positive;
  if (!running) $("status").textContent = `${table.rows.toLocaleString("en")} rows, ${table.columns.length} columns.`;
}

function fieldsFor(path) {
  const name = path === "fit" && $("name").value.trim();
  const positive = $("positive").value;
  return {
    target: $("target").value,
    ...(positive && { positive }),
    ...(name && { name }),
    ...extraFields(),
    ...(chosenThresholds && { thresholds: chosenThresholds }),
  };
}

function showCommand(path, fileName, fields) {
  $("command").hidden = false;
  $("curl").textContent = curlCommand(path, fileName, fields);
}

async function showReport(path) {
  $("report").srcdoc = await (await call(path)).text();
  $("report").hidden = false;
  $("welcome").hidden = true;
}

function setBusy(controller) {
  running = controller;
  $("progress").hidden = $("cancel").hidden = !controller;
  $("progress").removeAttribute("value");
  // Not `disabled`, which would take the keyboard's focus away.
  for (const id of ["fit", "cv"]) $(id).setAttribute("aria-disabled", Boolean(controller));
}

async function train(event) {
  if (running) return;
  const path = event.submitter?.value ?? "fit";
  const [[file], fields] = [$("file").files, fieldsFor(path)];
  showCommand(path, file.name, fields);
  setBusy(new AbortController());
  try {
    $("status").textContent = "Uploading…";
    const job = await runJob(path, upload(file, fields), running.signal, ({ status, progress }) => {
      $("status").textContent = status === "queued" ? "Waiting for its turn…" : "Working…";
      $("progress").value = progress;
    });
    if (job) await showResult(job, path, (thresholds) => {
      chosenThresholds = thresholds;
      showCommand(path, file.name, { ...fields, thresholds });
    });
    $("status").textContent = job ? "Done." : "Cancelled.";
  } finally {
    setBusy(null);
  }
}

async function showResult({ job_id, result }, path, onMove) {
  $("status").textContent = "Drawing the report…";
  showBand(result, path === "cv", onMove);
  if (path === "cv") return showReport(`jobs/${job_id}/report`);
  $("report").hidden = true;
  if (result.model_id) await Promise.all([showReport(`models/${result.model_id}/report`), listModels()]);
}

async function openModel(id) {
  $("status").textContent = "Drawing the report…";
  showBand(await json(`models/${id}`), false, (thresholds) => {
    chosenThresholds = thresholds;
    showCommand("predict", "new-rows.csv", { model_id: id, thresholds });
  });
  showCommand("predict", "new-rows.csv", { model_id: id });
  await showReport(`models/${id}/report`);
  $("status").textContent = "Done.";
}

function modelItem(model) {
  const [item, button, details] = ["li", "button", "small"].map((tag) => document.createElement(tag));
  details.textContent = `${model.rows.toLocaleString("en")} rows, ${model.feature_count} features, ${new Date(model.created_at).toLocaleString()}`;
  button.append(model.name ? `${model.name}@${model.version}` : model.model_id.slice(0, 12), details);
  button.onclick = guarded(() => openModel(model.model_id));
  item.append(button);
  return item;
}

async function listModels(next) {
  const page = await json(next ?? "models?limit=10");
  $("models")[next ? "append" : "replaceChildren"](...page.models.map(modelItem));
  $("older").hidden = !page.next;
  $("older").onclick = guarded(() => listModels(page.next));
}

async function copyCommand() {
  getSelection().selectAllChildren($("curl"));
  // Browsers offer the clipboard only on loopback and over HTTPS.
  await navigator.clipboard?.writeText($("curl").textContent);
  $("status").textContent = navigator.clipboard ? "Copied." : "Selected: press Ctrl+C.";
}

$("file").onchange = guarded(readColumns);
$("fields").onchange = guarded(async () => {
  if ("thresholds" in extraFields()) chosenThresholds = null;
  await readColumns();
});
$("target").onchange = offerLabels;
$("training").onsubmit = guarded(train);
$("cancel").onclick = () => running?.abort();
$("copy").onclick = guarded(copyCommand);
$("key-form").onsubmit = guarded(async () => {
  access.key = $("key").value.trim();
  await listModels();
  $("key-form").hidden = true;
  await readColumns();
});
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = guarded(async (event) => {
  document.body.classList.remove("dragging");
  $("file").files = event.dataTransfer.files;
  await readColumns();
});
guarded(() => listModels())();
