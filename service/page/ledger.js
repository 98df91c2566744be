// A name's ledger: turning it on, its queue, and each certified rate against its target over time.

import { json, lookUp } from "./api.js";
import { $, all, count, counted, element, exactPercent, percent } from "./dom.js";
import { guarded } from "./problems.js";
import { revise } from "./result.js";
import { state, update, watch } from "./state.js";
import { RATES, claim, sameTargets } from "./wording.js";

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [560, 170, 52, 10, 146];
const REFRESH_MILLISECONDS = 5_000;
const path = () => `names/${state.shown.name}/ledger`;

function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// Stretches hold about equally many checks, so they lie evenly, whatever time each took.
function plot(points, target) {
  const highest = 1.15 * Math.max(1.5 * target, ...points.map((each) => each.error_rate));
  const x = (at) => LEFT + ((WIDTH - LEFT - 10) * (at + 0.5)) / points.length;
  const y = (rate) => BOTTOM - ((BOTTOM - TOP) * rate) / highest;
  const when = (point) => new Date(point.until).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const level = (rate, kind) => svg("line", { x1: LEFT, x2: WIDTH, y1: y(rate), y2: y(rate), class: kind });
  const label = (text, left, top, anchor) => svg("text", { x: left, y: top, "text-anchor": anchor }, text);
  const dot = (each, at) => svg("circle", { cx: x(at), cy: y(each.error_rate), r: 4 }, svg("title", {}, `${percent(each.error_rate)} of ${counted(each.rows, "row")}, until ${when(each)}`));
  const peak = Math.max(...points.map((each) => each.error_rate));
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", class: "course", "aria-label": `The error rate over time. It was last ${percent(points.at(-1).error_rate)}.` },
    level(0, "axis"),
    level(target, "target"),
    label("0%", LEFT - 6, y(0) + 4, "end"),
    label(exactPercent(target), LEFT - 6, y(target) + 4, "end"),
    label("target", LEFT + 4, y(target) - 5, "start"),
    y(target) - y(peak) > 14 ? label(percent(peak), LEFT - 6, y(peak) + 4, "end") : "",
    svg("polyline", { points: points.map((each, at) => `${x(at)},${y(each.error_rate)}`).join(" ") }),
    ...points.map(dot),
    points.length > 1 ? label(when(points[0]), LEFT, HEIGHT - 4, "start") : "",
    label(when(points.at(-1)), WIDTH, HEIGHT - 4, "end"),
  );
}

function rate(name) {
  const { certificate_check, course } = state.ledger;
  const side = certificate_check[name];
  return element(
    "section",
    {},
    element("h3", {}, `${claim(name, side.target, state.shown)}: `, element("b", { className: side.verdict }, side.verdict)),
    element("p", { className: "quiet" }, `${side.reason}.`),
    course[name].length > 0 && plot(course[name], side.target),
  );
}

function age(seconds) {
  const [unit, size] = [["day", 86_400], ["hour", 3_600], ["minute", 60]].find(([, each]) => seconds >= 2 * each) ?? ["second", 1];
  return counted(seconds / size, unit);
}

const certified = () => Object.keys(RATES).filter((name) => state.ledger?.certificate_check?.[name]);

function render() {
  const { ledger, shown } = state;
  $("no-name").hidden = Boolean(shown?.name);
  $("ledger-form").hidden = !shown?.name || ledger !== false;
  $("ledger-status").hidden = !ledger;
  if (!ledger) return;
  const figures = { decisions: count(ledger.decisions), outcomes: count(ledger.outcomes), waiting: count(ledger.waiting), oldest: ledger.waiting ? age(ledger.waiting_seconds) : "–" };
  for (const [name, text] of Object.entries(figures)) $(`ledger-${name}`).textContent = text;
  $("review-link").href = `review?name=${encodeURIComponent(ledger.name)}`;
  const notes = [
    ledger.version !== shown.version && `These verdicts are of version ${ledger.version}, which “${ledger.name}” serves.`,
    ...ledger.withholding.map((label) => `Every row that would be labelled ${label} now goes to a person, until the model is renewed or you resume.`),
    ...ledger.warnings.filter((each) => each.code === "never_checked").map((each) => `${each.message.split(":")[0].replace("no", "No")}.`),
    !certified().length && "The served version has no certificate, so there is no error rate to hold it to.",
  ];
  $("ledger-rates").replaceChildren(...notes.filter(Boolean).map((text) => element("p", { className: "warning" }, text)), ...certified().map(rate));
  $("renew").hidden = !certified().length;
  $("resume").hidden = !certified().some((name) => ledger.certificate_check[name].verdict === "broken");
}

// False where the name has no ledger.
async function read() {
  const { shown, tab } = state;
  if (tab !== "ledger" || !shown?.name) return;
  const ledger = (await lookUp(path())) ?? false;
  if (state.shown === shown) update({ ledger });
}

function checking(side) {
  const [way, amount] = [$(`${side}-way`).value, $(`${side}-amount`).valueAsNumber];
  return way === "audit" ? { audit: amount / 100 } : { after_days: amount, no_news: way };
}

async function put(settings, question) {
  if (confirm(question)) update({ ledger: await json(path(), { method: "PUT", body: JSON.stringify(settings) }) });
}

function start() {
  const id = $("case-column").value.trim();
  const question = `From now on, a prediction by “${state.shown.name}” is refused unless it has the column “${id}”, and its rows are stored. Go on?`;
  return id ? put({ id, negative: checking("negative"), positive: checking("positive") }, question) : $("case-column").reportValidity();
}

function renew() {
  const { name, version, certificate_check } = state.ledger;
  const fields = { recorded: { days: $("renew-days").valueAsNumber }, recalibrate: "intercept", thresholds: sameTargets(certificate_check) };
  return revise((saving) => JSON.stringify({ ...fields, ...saving }), `models/${name}@${version}/revise`);
}

watch(["shown"], () => update({ ledger: null }));
watch(["ledger"], render);
watch(["tab"], () => state.tab === "ledger" && guarded(read)({ target: $("ledger-rates") }));
setInterval(() => state.ledger && !document.hidden && read().catch(() => {}), REFRESH_MILLISECONDS);

for (const select of all("#ledger-form select")) {
  const amount = $(select.id.replace("way", "amount"));
  select.onchange = () => {
    amount.value = select.value === "audit" ? 2 : 60;
    amount.previousSibling.textContent = select.value === "audit" ? "Share, % " : "Within days ";
  };
}
$("ledger-form").onsubmit = guarded(start);
$("renew").onsubmit = guarded(renew);
$("resume").onclick = guarded(() => put({ resume: true }, "The model will label these rows again, though its certificate was found broken. Resume?"));
