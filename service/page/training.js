// The form for a fit or a cross-validation. It sends what is on the screen, and nothing else.

import { Refusal, curlCommand, lookUp } from "./api.js";
import { chosenWays, columnFields, showRoles } from "./columns.js";
import { $, all, offer } from "./dom.js";
import { busy, runJob, say } from "./jobs.js";
import { Picker } from "./picker.js";
import { guarded } from "./problems.js";
import { showJob } from "./result.js";
import { state, update, watch } from "./state.js";
import { checkWish, choice, number, wish, wishText } from "./wishes.js";

const NAME = /^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$/;
// The last button that was pressed, and the name in the form if it is known to serve a version.
let [lastPath, liveName] = ["fit", null];

export const trainingFile = new Picker($("training-file"), (table) => update({ table }));

const MODELS = {
  shapes: () => ({ shapes: "auto" }),
  linear: () => ({
    missing: $("missing").value === "impute" ? "impute" : undefined,
    penalty: $("penalty").value && { strength: "cv", l1_ratio: Number($("penalty").value) },
  }),
  card: () => ({
    shapes: { max_bins: number("max_bins"), max_columns: number("max_columns"), monotone: { auto: "auto", chosen: chosenWays() }[$("monotone").value] },
  }),
};

function fieldsFor(path) {
  const name = $("name").value.trim();
  const saving = { name, description: $("description").value, promote: name === liveName ? false : undefined };
  return {
    ...Object.fromEntries(["target", "positive", "negative", "weights", "groups", "time"].map((id) => [id, $(id).value])),
    ...($("weights").value && { weight_kind: $("weight_kind").value }),
    ...($("groups").selectedOptions[0]?.dataset.none && { groups: false }),
    ...columnFields(),
    ...MODELS[choice("kind")](),
    thresholds: wish(),
    ...(path === "fit" ? saving : { folds: number("folds") }),
  };
}

function check(fields) {
  if (!fields.target) throw new Refusal("Choose the column to predict", { field: "target" });
  if (fields.name && !NAME.test(fields.name)) {
    throw new Refusal("Use letters, digits, dots, dashes and underscores, with no spaces, and begin with a letter or a digit", { field: "name" });
  }
  if (!all("#column-rows :checked:is(input):not([hidden])").length) throw new Refusal("Tick at least one column", { field: "features" });
  if (fields.text && choice("kind") === "card") throw new Refusal("A scorecard can't hold text: untick it, or choose “Learned shapes”", { field: "text" });
  const wrong = all("input", $("training")).find((each) => !each.closest("[hidden]") && !each.validity.valid);
  if (wrong) throw new Refusal(wrong.validationMessage, { control: wrong.parentElement });
  checkWish(fields.thresholds);
}

async function lookUpName() {
  const name = $("name").value.trim();
  const found = NAME.test(name) && (await lookUp(`names/${name}`));
  if (name !== $("name").value.trim()) return lookUpName();
  liveName = found ? name : null;
  showChoices();
}

async function train(event) {
  if (state.work?.isBusy) return;
  const path = event.submitter?.value ?? "fit";
  lastPath = path;
  showChoices();
  check(fieldsFor(path));
  await busy("Sending…", lookUpName);
  const fields = fieldsFor(path);
  await showJob(await runJob(path, () => trainingFile.body(fields), { kind: path }));
  await lookUpName();
}

function offerLabels() {
  const { labels, events } = state.table;
  const target = $("target").value;
  const own = Object.hasOwn(labels, target) ? labels[target] : [];
  offer($("positive"), own, "Choose…", Object.hasOwn(events, target) ? events[target] : "");
  offer($("negative"), own.length > 2 ? own : [], "Choose…");
  $("negative").parentElement.hidden = own.length <= 2;
}

function showChoices() {
  const chosen = [choice("kind"), choice("way"), choice("kind") === "card" && $("monotone").value];
  for (const each of all("[data-for]")) each.hidden = !chosen.includes(each.dataset.for);
  $("taken").textContent = $("name").value.trim() === liveName ? `“${liveName}” is in use. A fit adds a version, which is not served until you say so.` : "";
  $("wish").textContent = wishText();
  $("command-title").textContent = `The same ${lastPath === "fit" ? "fit" : "cross-validation"} with curl`;
  $("weight_kind").parentElement.hidden = !$("weights").value;
  showRoles();
  $("curl").textContent = curlCommand(lastPath, trainingFile.file?.name ?? "", { ...trainingFile.fields(), ...fieldsFor(lastPath) });
}

export function useThresholds({ up, down }) {
  $("training").elements.way.value = "hand";
  [$("up").value, $("down").value] = [up ?? "", down ?? ""];
  showChoices();
  $("down").focus();
}

async function copyCommand() {
  getSelection().selectAllChildren($("curl"));
  // Browsers offer the clipboard only on loopback and over HTTPS.
  await navigator.clipboard?.writeText($("curl").textContent);
  say(navigator.clipboard ? "Copied." : "Selected: press Ctrl+C.");
}

watch(["table"], () => {
  $("training").hidden = !state.table;
  if (!state.table) return;
  const { columns, labels, details } = state.table;
  const twoWay = columns.filter((name) => Object.hasOwn(labels, name) && labels[name].length === 2);
  const before = $("target").value;
  offer($("target"), columns, twoWay.length > 1 ? `Choose: ${twoWay.length} columns could be it…` : "Choose…", twoWay.length === 1 ? twoWay[0] : "");
  $("cost-columns").replaceChildren(...details.filter((each) => each.type === "number").map((each) => new Option(each.name)));
  if ($("target").value !== before) $("positive").value = $("negative").value = "";
  for (const id of ["weights", "time"]) offer($(id), columns, "None");
  offer($("groups"), columns, "An id that repeats, if there is one");
  const none = new Option("None: the rows are independent", "");
  none.dataset.none = true;
  $("groups").add(none, 1);
  offerLabels();
  showChoices();
});

$("target").onchange = () => {
  $("positive").value = $("negative").value = "";
  offerLabels();
};
$("training").oninput = $("training").onchange = $("columns").onchange = showChoices;
$("name").onchange = () => lookUpName().catch(() => {});
$("monotone").onchange = () => ($("columns").open ||= $("monotone").value === "chosen");
// Enter would press the form's first button, which saves a model.
$("folds").onkeydown = (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  $("training").requestSubmit($("cv"));
};
$("training").onsubmit = guarded(train);
$("copy").onclick = guarded(copyCommand);
