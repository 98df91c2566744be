// The training file's columns: their types and gaps, and which of them are used.

import { $, all, element, percent } from "./dom.js";
import { reworded } from "./problems.js";
import { state, watch } from "./state.js";

const ROLES = { target: "the outcome", weights: "the weights", groups: "the subjects", time: "the time" };

const WAYS = { "": "is free", up: "only rises", down: "only falls" };

const rows = () => all("tr", $("column-rows")).map((row) => ({ row, ...row.column, use: row.querySelector("input"), kind: row.querySelector("select"), way: row.querySelector("[data-for] select") }));
const shortened = (text) => (text.length > 48 ? `${text.slice(0, 47)}…` : text);
// Shapes would take a code with many values for a category.
const isAlwaysLeftOut = (reason) => reason && !reason.startsWith("a code");
const roleOf = (name) => Object.entries(ROLES).find(([id]) => $(id).value === name)?.[1];

// The first is how it is read if it is ticked, and nothing else is chosen.
function kindsOf({ type, left_out, values }) {
  const isProse = left_out?.includes("free text") && values.some((each) => each.includes(" "));
  const first = left_out?.startsWith("dates") ? "dates" : isProse ? "text" : (type ?? "as found");
  return [...new Set([first, "category", ...(type === "number" ? [] : ["text"]), "dates"])];
}

function columnRow(column, earlier) {
  const use = element("input", { type: "checkbox", checked: !column.left_out, ariaLabel: `Use ${column.name}` });
  const kind = element("select", { ariaLabel: `Type of ${column.name}` }, ...kindsOf(column).map((each) => new Option(each)));
  kind.onchange = () => (use.checked = true);
  const way = element("select", { ariaLabel: `Risk as ${column.name} rises` }, ...Object.entries(WAYS).map(([value, text]) => new Option(text, value)));
  const wayCell = element("td", {}, way);
  wayCell.dataset.for = "chosen";
  way.value = earlier?.way.value ?? "";
  if (earlier?.use.checked === Boolean(earlier?.left_out)) use.checked = earlier.use.checked;
  if (earlier?.kind.selectedIndex && kindsOf(column).includes(earlier.kind.value)) kind.value = earlier.kind.value;
  const notes = [
    column.left_out && element("small", {}, `Looks like ${column.left_out.split(";")[0]}.`.replace("like empty", "empty")),
    column.problem && element("small", { className: "fault" }, reworded(column.problem)),
  ];
  return element(
    "tr",
    { column },
    element("td", {}, use),
    element("th", { scope: "row" }, column.name, element("small", { className: "role" })),
    element("td", {}, kind, column.unit && ` ${column.unit}`),
    wayCell,
    element("td", {}, percent(column.gaps)),
    element("td", { className: "values" }, shortened(column.values.join(" · ")), ...notes),
  );
}

export function showRoles() {
  for (const { row, name, use, kind, way } of rows()) {
    way.hidden = Boolean(roleOf(name)) || !use.checked || kind.value !== "number";
    use.hidden = Boolean(roleOf(name));
    row.querySelector(".role").textContent = roleOf(name) ?? "";
  }
  const offered = rows().filter(({ use }) => !use.hidden);
  $("columns-summary").textContent = `Columns: ${offered.filter(({ use }) => use.checked).length} of ${offered.length} are used`;
}

// `features` is sent only if it must be, since a report then can't say why others were left out.
export function columnFields() {
  const offered = rows().filter(({ name }) => !roleOf(name));
  const names = (test) => offered.filter(test).map(({ name }) => name);
  const listed = (found) => (found.length ? found : undefined);
  const chosen = offered.some(({ use, left_out, kind }) => use.checked && left_out && !["text", "dates"].includes(kind.value))
    ? { features: names(({ use }) => use.checked) }
    : { exclude: listed(names(({ use, left_out }) => !use.checked && !isAlwaysLeftOut(left_out))) };
  const ofKind = (wanted) => listed(names(({ use, kind, type }) => use.checked && kind.value === wanted && type !== wanted));
  return { ...chosen, categorical: ofKind("category"), text: ofKind("text"), dates: ofKind("dates") };
}

export const chosenWays = () => Object.fromEntries(rows().filter(({ way }) => !way.hidden && way.value).map(({ name, way }) => [name, way.value]));

watch(["table"], () => {
  $("columns").hidden = !state.table;
  if (!state.table) return;
  const earlier = new Map(rows().map((each) => [each.name, each]));
  $("column-rows").replaceChildren(...state.table.details.map((each) => columnRow(each, earlier.get(each.name))));
  $("columns").open = true;
});
