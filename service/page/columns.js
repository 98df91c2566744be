// The training file's columns: their types and gaps, and which of them are used.

import { $, all, element, percent } from "./dom.js";
import { reworded } from "./problems.js";
import { state, watch } from "./state.js";

const ROLES = { target: "the outcome", weights: "the weights", groups: "the subjects", time: "the time" };

const rows = () => all("tr", $("column-rows")).map((row) => ({ row, ...row.column, use: row.querySelector("input"), kind: row.querySelector("select") }));
const shortened = (text) => (text.length > 48 ? `${text.slice(0, 47)}…` : text);
// Shapes would take a code with many values for a category.
const isAlwaysLeftOut = (reason) => reason && !reason.startsWith("a code");
const roleOf = (name) => Object.entries(ROLES).find(([id]) => $(id).value === name)?.[1];

function columnRow(column, earlier) {
  const use = element("input", { type: "checkbox", checked: !column.left_out, ariaLabel: `Use ${column.name}` });
  const kinds = column.type === "category" ? ["category"] : [column.type ?? "as found", "category"];
  const kind = element("select", { ariaLabel: `Type of ${column.name}`, disabled: kinds.length < 2 }, ...kinds.map((each) => new Option(each)));
  if (earlier?.use.checked === Boolean(earlier?.left_out)) use.checked = earlier.use.checked;
  if (earlier?.kind.selectedIndex) kind.value = "category";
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
    element("td", {}, percent(column.gaps)),
    element("td", { className: "values" }, shortened(column.values.join(" · ")), ...notes),
  );
}

export function showRoles() {
  for (const { row, name, use } of rows()) {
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
  const chosen = offered.some(({ use, left_out }) => use.checked && left_out)
    ? { features: names(({ use }) => use.checked) }
    : { exclude: listed(names(({ use, left_out }) => !use.checked && !isAlwaysLeftOut(left_out))) };
  return { ...chosen, categorical: listed(names(({ use, kind }) => use.checked && kind.selectedIndex > 0)) };
}

watch(["table"], () => {
  $("columns").hidden = !state.table;
  if (!state.table) return;
  const earlier = new Map(rows().map((each) => [each.name, each]));
  $("column-rows").replaceChildren(...state.table.details.map((each) => columnRow(each, earlier.get(each.name))));
  $("columns").open = true;
});
