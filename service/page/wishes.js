// The thresholds that the form asks for: as the API takes them, and as sentences.

import { Refusal } from "./api.js";
import { $, exactPercent } from "./dom.js";
import { state } from "./state.js";
import { RATES, claim, classText } from "./wording.js";

const COSTS = ["false_positive", "false_negative", "undecided"];
export const choice = (name) => $("training").elements[name].value;
export const number = (id) => ($(id).value === "" ? null : $(id).valueAsNumber);
// Through its text, so that 0.07% is 0.0007 to the last digit.
const share = (id) => (number(id) === null ? undefined : Number((number(id) / 100).toPrecision(15)));
// Text that is no number names a column.
const cost = (id) => (/^\s*(\d+\.?|\d*\.\d+)\s*$/.test($(id).value) ? Number($(id).value) : $(id).value.trim());
const each = (ids, read) => Object.fromEntries(ids.map((id) => [id, read(id)]));

const WAYS = {
  hand: () => each(["up", "down"], number),
  costs: () => ({ costs: each(COSTS, cost), max_undecided: share("costs-capacity") }),
  targets: () => ({ max_error: each(Object.values(RATES), share), confidence: share("confidence") }),
  capacity: () => each(["max_undecided"], share),
};

export const wish = () => WAYS[choice("way")]();

export function checkWish({ max_error, confidence, costs, up, down }) {
  const refuse = (id, message) => {
    throw new Refusal(message, { control: $(id).parentElement });
  };
  if (max_error && Object.values(max_error).every((each) => each === undefined)) refuse("among_negative", "Give at least one target");
  if (confidence < 0.5) refuse("confidence", "Confidence is a percentage of 50 or more: for 0.95, write 95");
  for (const id of max_error ? [...Object.values(RATES), "confidence"] : []) {
    if ([0, 100].includes(number(id))) refuse(id, "Give a percentage above 0 and below 100");
  }
  if (share("max_undecided") === 1 && choice("way") === "capacity") refuse("max_undecided", "Give a percentage below 100");
  const columns = state.table.columns.map((name) => name.toLowerCase());
  for (const [id, own] of Object.entries(costs ?? {})) {
    if (typeof own === "string" && !columns.includes(own.toLowerCase())) refuse(id, `There is no column '${own}'. Give a column's name, or a number such as 1.5`);
  }
  if (up !== null && down > up) refuse("down", "This can't be above “Positive from”");
}

const otherLabel = () => [...$("positive").options].map(({ value }) => value).filter((value) => value && value !== $("positive").value).join(" or ");

export function wishText() {
  const classes = { positive: $("positive").value, negative: $("negative").value || otherLabel() };
  if (!classes.positive || !classes.negative) return "";
  const [model, { max_error, costs, max_undecided }] = [{ classes, options: { target: $("target").value } }, wish()];
  const lines = [
    ...Object.entries(RATES).filter(([, id]) => max_error?.[id] !== undefined).map(([rate, id]) => claim(rate, max_error[id], model)),
    costs && `A wrong negative is a row with ${classText("positive", model)} that is labelled negative. Each cost is a number or a column's name`,
    max_undecided !== undefined && `At most ${exactPercent(max_undecided)} of the rows go to a person`,
  ];
  return lines.filter(Boolean).map((text) => `${text}.`).join("\n");
}
