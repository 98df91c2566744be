// The form for a fit or a cross-validation. It sends what is on the screen, and nothing else.

import { Refusal, curlCommand } from "./api.js";
import { columnFields, showRoles } from "./columns.js";
import { $, all, offer } from "./dom.js";
import { runJob, say } from "./jobs.js";
import { Picker } from "./picker.js";
import { guarded } from "./problems.js";
import { showJob } from "./result.js";
import { state, update, watch } from "./state.js";

const NAME = /^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$/;
const choice = (name) => $("training").elements[name].value;
const number = (id) => ($(id).value === "" ? null : $(id).valueAsNumber);
// Through its text, so that 0.07% is 0.0007 to the last digit.
const share = (id) => (number(id) === null ? undefined : Number((number(id) / 100).toPrecision(15)));

export const trainingFile = new Picker($("training-file"), (table) => update({ table }));

const THRESHOLDS = {
  hand: () => ({ up: number("up"), down: number("down") }),
  costs: () => ({ costs: Object.fromEntries(["false_positive", "false_negative", "undecided"].map((id) => [id, number(id)])) }),
  targets: () => ({
    max_error: { among_positive: share("among_positive"), among_negative: share("among_negative") },
    confidence: share("confidence"),
  }),
};

function fieldsFor(path) {
  const name = $("name").value.trim();
  const linear = {
    missing: $("missing").value === "impute" ? "impute" : undefined,
    penalty: $("penalty").value && { strength: "cv", l1_ratio: Number($("penalty").value) },
  };
  const saving = { name, description: $("description").value, promote: name && !$("promote").checked ? false : undefined };
  return {
    ...Object.fromEntries(["target", "positive", "negative", "weights", "groups", "time"].map((id) => [id, $(id).value])),
    ...($("weights").value && { weight_kind: $("weight_kind").value }),
    ...($("groups").selectedOptions[0]?.dataset.none && { groups: false }),
    ...columnFields(),
    ...(choice("kind") === "shapes" ? { shapes: "auto" } : linear),
    thresholds: THRESHOLDS[choice("way")](),
    ...(path === "fit" ? saving : { folds: number("folds") }),
  };
}

function check(fields) {
  if (!fields.target) throw new Refusal("Choose the column to predict", { field: "target" });
  if (fields.name && !NAME.test(fields.name)) {
    throw new Refusal("Use letters, digits, dots, dashes and underscores, with no spaces, and begin with a letter or a digit", { field: "name" });
  }
  const wrong = all("input[type=number]", $("training")).find((each) => !each.closest("[hidden]") && !each.validity.valid);
  if (wrong) {
    const [title, field] = [wrong.parentElement.firstChild.textContent.trim(), wrong.closest("[data-field]").dataset.field.split(" ")[0]];
    throw new Refusal(`“${title}”: ${wrong.validationMessage}`, { field });
  }
}

async function train(event) {
  if (state.work?.isBusy) return;
  const path = event.submitter?.value ?? "fit";
  const fields = fieldsFor(path);
  check(fields);
  await showJob(await runJob(path, () => trainingFile.body(fields), { kind: path }));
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
  for (const each of all("[data-for]")) each.hidden = ![choice("kind"), choice("way")].includes(each.dataset.for);
  $("promoting").hidden = !$("name").value.trim();
  $("weight_kind").parentElement.hidden = !$("weights").value;
  showRoles();
  $("curl").textContent = curlCommand("fit", trainingFile.file?.name ?? "", { ...trainingFile.fields(), ...fieldsFor("fit") });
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
  const { columns, labels, events } = state.table;
  const twoWay = columns.filter((name) => Object.hasOwn(labels, name) && labels[name].length === 2);
  const before = $("target").value;
  offer($("target"), columns, "Choose…", twoWay.findLast((name) => Object.hasOwn(events, name)) ?? twoWay.at(-1));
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
$("training").onsubmit = guarded(train);
$("copy").onclick = guarded(copyCommand);
