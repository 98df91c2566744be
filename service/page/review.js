// A reviewer's page: one case at a time. It calls only the routes that a `review` key may.

import { call, json } from "./api.js";
import { $, element } from "./dom.js";
import { state, update, watch } from "./state.js";

const post = (action, body) => json(`names/${encodeURIComponent(state.name)}/${action}`, { method: "POST", body: JSON.stringify(body) });
const asText = (value) => (value === null ? "–" : typeof value === "object" ? JSON.stringify(value) : String(value));
// Single precision leaves digits that nobody typed.
const shown = (value) => asText(typeof value === "number" && Math.fround(value) === value && value % 1 ? Number(value.toPrecision(7)) : value);

// Each outcome with its key: its first letter, unless two share one, and then its place.
function choices({ negative, positive }) {
  const labels = [positive, negative].flat();
  const letters = labels.map((label) => String(label)[0].toLowerCase());
  const areDistinct = new Set(letters).size === labels.length;
  return labels.map((label, at) => ({ label, key: areDistinct ? letters[at] : String(at + 1) }));
}

// One thing at a time, and no double click, so that a second press can't answer a case that has not been seen.
const step = (action) => async (event) => {
  event?.preventDefault();
  if (state.isBusy || event?.detail > 1) return;
  update({ isBusy: true, problem: null });
  try {
    await action();
  } catch (error) {
    const isKey = [401, 403].includes(error.status);
    const ofKey = error.status === 403 ? "This key may not review." : state.key ? "The service does not know this key." : "This service needs your key.";
    update({ problem: isKey ? ofKey : error.message });
    if (isKey) $("key-field").hidden = $("start").hidden = false;
    if (isKey) $("key").focus();
  } finally {
    update({ isBusy: false });
  }
};

async function next() {
  update({ current: null });
  if (state.ahead.length) return update({ current: state.ahead.at(-1), ahead: state.ahead.slice(0, -1) });
  const { cases, ...lent } = await post("reviews", { limit: 1 });
  $("start").hidden = true;
  update({ lent, current: cases[0] });
}

async function answer(label) {
  const { current, lent } = state;
  if (!current) return;
  const { recorded } = await post("outcomes", { data: [{ [lent.id]: current.id }], y: [label], time: [current.time] });
  update({ done: [...state.done, { ...current, isAnswered: recorded > 0 }], said: recorded ? `${current.id}: ${label}` : `${current.id} has been erased.` });
  await next();
}

async function skip() {
  if (!state.current) return;
  update({ done: [...state.done, state.current], said: `Skipped ${state.current.id}.` });
  await next();
}

async function undo() {
  const { isAnswered, ...last } = state.done.at(-1) ?? {};
  if (!last.id) return;
  if (isAnswered) await call(`names/${encodeURIComponent(state.name)}/outcomes/${encodeURIComponent(last.id)}`, { method: "DELETE" });
  update({ done: state.done.slice(0, -1), ahead: [...state.ahead, state.current].filter(Boolean), current: last, said: `${last.id} is open again.` });
}

update({ name: new URLSearchParams(location.search).get("name") ?? "", done: [], ahead: [], said: "" });

watch(["current", "lent", "isBusy", "problem", "said"], () => {
  const { current, lent, isBusy, problem, said, done } = state;
  Object.assign($("problem"), { hidden: !problem, textContent: problem ?? "" });
  $("answers").hidden = !lent;
  $("none").hidden = !lent || Boolean(current) || isBusy;
  $("case").hidden = !current;
  $("question").hidden = $("outcomes").hidden = $("skip").hidden = !current && !isBusy;
  $("undo").ariaDisabled = !done.length;
  $("said").textContent = said;
});

watch(["current"], () => {
  if (!state.current) return;
  $("case-id").textContent = `${state.lent.id} ${state.current.id}`;
  const rows = Object.entries(state.current.values).map(([name, value]) => element("tr", {}, element("th", { scope: "row" }, name), element("td", {}, shown(value))));
  $("values").replaceChildren(...rows);
  $("case-id").focus();
});

watch(["lent"], () => {
  if (!state.lent) return;
  document.querySelector("h1").textContent = `Review: ${state.name}`;
  $("question").textContent = `${state.lent.target ?? "The outcome"}?`;
  const button = ({ label, key }) => element("button", { type: "button", className: "main", onclick: step(() => answer(label)) }, `${label} `, element("kbd", {}, key));
  $("outcomes").replaceChildren(...choices(state.lent.classes).map(button));
});

const start = step(() => {
  update({ name: $("name").value.trim(), key: $("key").value.trim() });
  history.replaceState(null, "", `?name=${encodeURIComponent(state.name)}`);
  if (!state.current) return next();
  $("start").hidden = true;
});

document.onkeydown = (event) => {
  if (!state.lent || event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input")) return;
  const chosen = choices(state.lent.classes).find(({ key }) => key === event.key.toLowerCase());
  const action = chosen ? () => answer(chosen.label) : { ArrowRight: skip, ArrowLeft: undo }[event.key];
  if (action) step(action)(event);
};
$("start").onsubmit = start;
$("again").onclick = step(next);
$("skip").onclick = step(skip);
$("undo").onclick = step(undo);
$("name").value = state.name;
if (state.name) start();
