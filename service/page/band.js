// Trying other thresholds. The sliders move along the edges of the reply's histogram of scores,
// and change nothing until a button says so.

import { form } from "./api.js";
import { $, count, counted, percent } from "./dom.js";
import { guarded } from "./problems.js";
import { mayDropCertificate, revise } from "./result.js";
import { state, update, watch } from "./state.js";
import { useThresholds } from "./training.js";
import { certifiesNothing } from "./wording.js";

const sum = (values) => values.reduce((a, b) => a + b, 0);
const edgesOf = () => state.shown.scores.by_probability.edges;
const nearest = (value) => edgesOf().reduce((best, edge, at, edges) => (Math.abs(edge - value) < Math.abs(edges[best] - value) ? at : best), 0);

// By label, the rows of each class.
function labelled({ metrics: { confusion }, scores }, trial) {
  const own = (label) => ({ positive: confusion.positive[label], negative: confusion.negative[label] });
  if (!trial) return { negative: own("negative"), positive: own("positive") };
  const { edges } = scores.by_probability;
  const [negative, positive] = ["negative", "positive"].map((side) => scores.by_probability[side].map((rows, at) => rows - (scores.withheld?.[side][at] ?? 0)));
  const where = (test) => {
    const within = (counts) => sum(counts.filter((_, at) => test(edges[at])));
    return { positive: within(positive), negative: within(negative) };
  };
  return { negative: where((edge) => edge < (trial.down ?? 0)), positive: where((edge) => edge >= (trial.up ?? 2)) };
}

function note({ job_id, certificate, thresholds, measured_on }, trial) {
  const rows = job_id ? "Figures are from held-out rows." : `Figures are from the rows of its ${measured_on}, and so hopeful.`;
  if (trial) return `A trial, which changes nothing yet${certificate ? ", and which the certificate does not cover" : ""}. ${rows}`;
  const whose = certifiesNothing({ certificate }) ? "It has no thresholds" : certificate ? "Its own certified thresholds" : thresholds ? "Its own thresholds" : job_id ? "Each fold set its own thresholds" : "Each row's costs set its own thresholds";
  return `${whose}. Move a slider to try others. ${rows}`;
}

function render() {
  const { shown, trial } = state;
  $("band").hidden = !shown?.scores;
  if (!shown?.scores) return;
  const band = trial ?? shown.thresholds;
  for (const [id, side, off] of [["low", "down", 0], ["high", "up", 1]]) {
    const text = band ? String(band[side] ?? "(never)") : shown.job_id ? "(by fold)" : "(by row)";
    Object.assign($(id), { max: edgesOf().length - 1, ariaValueText: text });
    $(id).value = nearest((band ?? shown.fold_results?.[0].thresholds)?.[side] ?? off);
    $(`${id}-value`).textContent = text;
  }
  const { negative, positive } = labelled(shown, trial);
  const rows = sum(Object.values(shown.metrics.confusion).flatMap(Object.values));
  const [negatives, positives] = [negative, positive].map((each) => each.negative + each.positive);
  const among = (wrong, total) => (total ? `${percent(wrong / total)} (${count(wrong)} of ${count(total)})` : "–");
  $("coverage").textContent = percent((negatives + positives) / rows);
  $("wrong-negative").textContent = among(negative.positive, negatives);
  $("wrong-positive").textContent = among(positive.negative, positives);
  $("to-a-person").textContent = counted(Math.abs(rows - negatives - positives), "row");
  $("band-note").textContent = note(shown, trial);
  $("trial-buttons").hidden = !trial;
  $("save-band").hidden = !shown.model_id;
  $("use-band").hidden = !state.table;
}

function slide({ target }) {
  const [low, high] = [$("low"), $("high")];
  if (low.valueAsNumber > high.valueAsNumber) (target === low ? high : low).value = target.value;
  const [down, up] = [low, high].map((each) => edgesOf()[each.valueAsNumber]);
  update({ trial: { up: up === 1 ? null : up, down: down || null } });
}

async function saveVersion() {
  const { trial, work } = state;
  if (work?.isBusy || !mayDropCertificate()) return;
  await revise((saving) => form(null, { thresholds: trial, ...saving }));
}

watch(["shown", "trial", "table"], render);
$("low").oninput = $("high").oninput = slide;
$("reset-band").onclick = () => update({ trial: null });
$("use-band").onclick = () => useThresholds(state.trial);
$("save-band").onclick = guarded(saveVersion);
