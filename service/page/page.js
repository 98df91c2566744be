// Starts the page. Each module wires up its own part as it loads.

import { Refusal, lookUp } from "./api.js";
import "./band.js";
import { $ } from "./dom.js";
import "./drift.js";
import "./ledger.js";
import { resumeJob, unfinishedJob } from "./jobs.js";
import "./models.js";
import "./new-rows.js";
import "./serving.js";
import { guarded } from "./problems.js";
import { listModels, showJob, showModel } from "./result.js";
import { state, update } from "./state.js";
import { trainingFile } from "./training.js";

async function start() {
  await listModels();
  $("key-form").hidden = true;
  if (trainingFile.file && !state.table) await trainingFile.read();
  if (unfinishedJob()) await showJob(await resumeJob(unfinishedJob()));
  else if (!state.shown) await reopen();
}

// The address names the open model, so that a reload or a link finds it again.
async function reopen() {
  const id = location.hash.match(/^#(\w+)$/)?.[1];
  const model = id && (await lookUp(`models/${id}`));
  if (model) await showModel(model);
}

$("key-form").onsubmit = guarded(() => {
  const key = $("key").value.trim();
  if (/[^ -~]/.test(key)) throw new Refusal("A key has only plain letters, digits and signs. Check what was pasted.", { field: "authorization" });
  update({ key });
  return start();
});

guarded(start)({ target: $("data") });
