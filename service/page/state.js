// All that the page knows beyond its controls. What a fit sends is read from the controls alone.

export const state = {
  key: "", // The API key, which is kept in memory only.
  table: null, // What /columns said of the training file.
  newTable: null, // The same for the rows to score or evaluate.
  models: null, // Null until they have been read.
  nextModels: null, // The path of the list's next page.
  shown: null, // A model, or a cross-validation with its `job_id`.
  versions: null, // Those of its name.
  ledger: null, // The status of its name's ledger, or false if there is none.
  evaluated: null, // The last evaluation of the model that is shown.
  tab: "report",
  trial: null, // Thresholds that the sliders were moved to.
  work: null, // The status line's `text`; and while work runs, `isBusy`, `progress` and `cancel`.
};

const watchers = [];

export function watch(names, render) {
  watchers.push({ names, render });
  render();
}

export function update(changes) {
  Object.assign(state, changes);
  for (const { names, render } of watchers) if (names.some((name) => name in changes)) render();
}
