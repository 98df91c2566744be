// A refusal is shown at the control that settles it, and in that control's words.

import { $, all, element, offer } from "./dom.js";
import { state, update } from "./state.js";

const PHRASES = [
  [/list (it|them|those columns|the emptiest columns) in `exclude`/gi, "untick $1 under “Columns”"],
  [/the column in `exclude` or `categorical`/g, "untick the column or make it a category"],
  [/list it in `categorical`/gi, "make it a category"],
  [/set `missing` to "impute"/gi, "choose “Fill the gaps in”"],
  [/Set `weight_kind` to "frequency".*/g, "Say what a weight means. Where only a share of the rows was kept, each stands for more"],
  [/set `groups` to false/g, "choose “None” under “Subjects”"],
  [/list (it|the column) in `(text|dates)`/g, "set its type to “$2” under “Columns”"],
  [/name it in `features`/g, "tick it under “Columns”"],
  [/(or )?list it in `gaps`/g, "$1add it to “Values that mean a gap”"],
  [/Use a penalty, such as .*/g, "Untick any id under “Columns”, or choose Ridge or Lasso"],
  [/Set `header` to false if it is, to true if these are names, or set `header_row`/g, "Say what it holds under “First row”, or set `header_row`"],
];

// Within a group of controls, an input has the id of the field that it sets.
const controlOf = (field, within) => all("[data-field]", within).find((each) => each.dataset.field.split(" ").includes(field)) ?? all("label > [id]", within).find((each) => each.id === field)?.parentElement;
const titleOf = (control) =>
  control.id === "columns" ? "Columns" : control.matches("label, fieldset") ? control.firstChild.textContent.trim().replace(/^\d\. /, "").split(/[:,(]/)[0].trim() : null;

export function reworded(message, within = document) {
  let text = message.replace(/^[a-z_.]+: /, "");
  for (const [pattern, words] of PHRASES) text = text.replace(pattern, words);
  // A field is in backticks, or is told by its underscore. What is in quotes is the user's own.
  text = text.replace(/(?<!\w)'[^']*'|"[^"]*"|`(\w+)`|\b([a-z]+_[a-z]+)\b/g, (whole, marked, bare) => {
    const control = (marked ?? bare) && controlOf(marked ?? bare, within);
    const title = (control && titleOf(control)) ?? marked;
    return title ? `“${title}”` : whole;
  });
  return `${text[0].toUpperCase()}${text.slice(1)}${text.endsWith(".") ? "" : "."}`;
}

// The field that the service blames, or else the first that its message offers as a way out.
function controlFor(error, within) {
  const named = [...error.message.replace(/If the file was misread.*/, "").matchAll(/`(\w+)`/g)].map((match) => match[1]);
  const vague = ["file", "data", "y"].includes(error.field);
  const fields = [...(error.path ?? []).toReversed(), ...(vague ? [] : [error.field]), ...(/Use a penalty/.test(error.message) ? ["penalty"] : []), ...named, error.field];
  return fields.map((field) => controlOf(field, within)).find((control) => control && !control.closest("[data-for][hidden]"));
}

function show(error, source) {
  if (error.status === 401 || error.field === "authorization") {
    $("key-form").hidden = false;
    const wrong = error.status === 403 ? "This key may not do that." : "The service does not know this key.";
    return place(controlOf("authorization"), error.status ? (state.key ? wrong : "This service needs its key.") : error.message);
  }
  // The page has two files. A problem belongs to the side that it came from.
  const isOfNewRows = source?.closest("#new-rows");
  const within = isOfNewRows || document;
  const control = error.control ?? controlFor(error, within);
  const select = control?.querySelector("select");
  const isOffered = (value) => [...select.options].some((each) => each.value === value);
  if (select && error.choices && !error.choices.every(isOffered)) offer(select, error.choices, "Choose…");
  place(control ?? source?.closest(".buttons") ?? source ?? $("data"), reworded(error.message, within), Boolean(control));
}

function place(control, text, isAtFault = true) {
  const message = element("p", { className: "problem", role: "alert" }, text);
  control.hidden = false;
  for (let each = control.closest("details"); each; each = each.parentElement.closest("details")) each.open = true;
  (control.matches("details") ? control.firstElementChild : control).after(message);
  const input = isAtFault && control.matches("label") && control.querySelector("input, select");
  if (input) input.setAttribute("aria-invalid", "true");
  if (input) input.focus({ preventScroll: true });
  message.scrollIntoView({ block: "center" });
}

// Makes a handler of an action. A problem that has no control is shown at what was pressed.
export const guarded = (action) => async (event) => {
  if (event?.type === "submit") event.preventDefault();
  const source = event?.submitter ?? event?.target;
  for (const each of all(".problem")) each.remove();
  for (const each of all("[aria-invalid]")) each.removeAttribute("aria-invalid");
  try {
    await action(event);
  } catch (error) {
    if (!state.work?.isBusy) update({ work: null });
    show(error, source?.isConnected ? (source.closest("label") ?? source) : null);
  }
};
