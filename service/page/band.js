// The two threshold sliders. They move along the edges of the reply's histogram of scores.

const $ = (id) => document.getElementById(id);
const sum = (values) => values.reduce((a, b) => a + b, 0);
const share = (part, whole) => (whole > 0 ? `${((100 * part) / whole).toFixed(1)}%` : "–");
const count = (rows) => Math.round(rows).toLocaleString("en");

// `onMove` gets the thresholds whenever the user changes them.
export function showBand(result, isHeldOut, onMove) {
  $("band").hidden = !result.scores;
  if (!result.scores) return;
  const { edges, negative, positive } = result.scores.by_probability;
  const { confusion } = result.metrics;
  const all = sum([...Object.values(confusion.positive), ...Object.values(confusion.negative)]);
  const last = edges.length - 1;
  const nearest = (value) => edges.reduce((best, edge, i) => (Math.abs(edge - value) < Math.abs(edges[best] - value) ? i : best), 0);
  const own = result.thresholds ?? result.fold_results[0].thresholds;
  const [down, up] = [$("down"), $("up")];
  down.max = up.max = last;
  down.value = nearest(own.down ?? 0);
  up.value = nearest(own.up ?? 1);

  function update() {
    const [low, high] = [down.valueAsNumber, up.valueAsNumber];
    const [missed, falseAlarms] = [sum(positive.slice(0, low)), sum(negative.slice(high))];
    const [negatives, positives] = [missed + sum(negative.slice(0, low)), falseAlarms + sum(positive.slice(high))];
    const thresholds = { up: high === last ? null : edges[high], down: low === 0 ? null : edges[low] };
    for (const side of ["down", "up"]) {
      $(`${side}-value`).textContent = thresholds[side] ?? "(off)";
      $(side).setAttribute("aria-valuetext", thresholds[side] ?? "off");
    }
    $("coverage").textContent = share(negatives + positives, all);
    $("wrong-positive").textContent = `${share(falseAlarms, positives)} (${count(falseAlarms)} of ${count(positives)})`;
    $("wrong-negative").textContent = `${share(missed, negatives)} (${count(missed)} of ${count(negatives)})`;
    $("undecided").textContent = `${count(all - negatives - positives)} rows`;
    return thresholds;
  }

  for (const [moved, other] of [[down, up], [up, down]]) {
    moved.oninput = () => {
      if (down.valueAsNumber > up.valueAsNumber) other.value = moved.value;
      onMove(update());
    };
  }
  update();
  const rows = isHeldOut ? "Held-out rows." : "Training rows, and so hopeful.";
  $("band-note").textContent = `${rows} Thresholds chosen here carry no certificate. They go into the curl command and the next run.`;
}
