// Long work, as a job. The page names the job itself, so it can find it after any interruption.

import { Refusal, call, checked, json, keyHeader, pause, relative, unreachable } from "./api.js";
import { $, all } from "./dom.js";
import { state, update, watch } from "./state.js";

const SEND_TRIES = 20;
// With this much still to send, the service can't have begun.
const UNSENT_BYTES = 2 ** 22;
// After a reload, the upload may still be arriving.
const LOOKS_FOR_A_LOST_JOB = 12;

const randomId = () => [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
const remember = (job) => sessionStorage.setItem("job", JSON.stringify(job));
const tell = (text, progress) => update({ work: { ...state.work, text, progress } });

export const unfinishedJob = () => JSON.parse(sessionStorage.getItem("job"));
export const say = (text) => state.work?.isBusy || update({ work: { text } });

// Keeps other work from starting until `action` has ended.
export async function busy(text, action, cancel) {
  const starter = document.activeElement;
  update({ work: { text, isBusy: true, cancel } });
  try {
    return await action();
  } finally {
    // Cancel is about to be hidden, and would take the keyboard's focus with it.
    if (document.activeElement === $("cancel")) starter.focus();
    update({ work: null });
  }
}

// Gives the finished job, or null if it was cancelled. `about` comes back with it after a reload.
export function runJob(path, makeBody, about) {
  const job = { id: randomId(), isCancelled: false, ...about };
  const upload = { abort() {} };
  return tracked(job, upload, async () => ((await start(path, makeBody, job, upload)) ? follow(job, 0) : null));
}

export const resumeJob = (job) => tracked(job, { abort() {} }, () => follow(job, LOOKS_FOR_A_LOST_JOB));

async function tracked(job, upload, action) {
  function cancel() {
    job.isCancelled = true;
    remember(job);
    upload.abort();
    tell("Cancelling…");
  }
  remember(job);
  try {
    const ended = await busy("Sending…", action, cancel);
    sessionStorage.removeItem("job");
    if (!ended) say("Cancelled.");
    return ended;
  } catch (error) {
    // Leaving the page breaks a request too. The job may go on then, as it may without the key.
    if (![0, 401].includes(error.status)) sessionStorage.removeItem("job");
    throw error;
  }
}

// False if it was cancelled before the service had all of it.
async function start(path, makeBody, job, upload) {
  for (let tries = SEND_TRIES; tries; tries--) {
    const outcome = await send(path, await makeBody(), job, upload);
    if (outcome === "aborted") return tries < SEND_TRIES;
    if (outcome !== "failed") return Boolean(await checked(outcome));
    tell("The connection is lost. Trying again…");
    await pause(500);
  }
  throw unreachable();
}

// Unlike fetch, this tells how far an upload has come.
function send(path, body, job, upload) {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    let unsent = 0;
    request.open("POST", relative(path));
    for (const header of Object.entries({ ...keyHeader(), Prefer: "respond-async", "Job-Id": job.id })) request.setRequestHeader(...header);
    request.upload.onprogress = ({ loaded, total }) => {
      unsent = total - loaded;
      if (!job.isCancelled) tell("Sending…", loaded / total);
    };
    upload.abort = () => unsent > UNSENT_BYTES && request.abort();
    request.onload = () => resolve(new Response(request.responseText, { status: request.status }));
    request.onerror = () => resolve("failed");
    request.onabort = () => resolve("aborted");
    request.send(body);
  });
}

async function follow(job, looksLeft) {
  for (let wait = 50; ; wait = Math.min(2 * wait, 400)) {
    const found = await json(`jobs/${job.id}`, { method: job.isCancelled ? "DELETE" : "GET" }).catch((error) => error);
    if (found instanceof Error) {
      if (found.status === 404 && job.isCancelled && !looksLeft) return null;
      if (found.status === 404 && !looksLeft--) throw new Refusal("The upload was interrupted, so nothing was started");
      if (![0, 404, 502, 503, 504].includes(found.status ?? 0)) throw found;
      if (found.status !== 404) tell("The connection is lost. Trying again…");
    } else if (found.status === "failed" && !job.isCancelled) {
      throw Refusal.of(found.error.status, found.error.detail);
    } else if (found.status === "done") {
      return job.isCancelled ? undo(found) : { ...job, result: found.result };
    } else if (!["queued", "running"].includes(found.status)) {
      return null;
    } else if (!job.isCancelled) {
      tell(found.status === "queued" ? "Waiting for its turn…" : "Working…", found.progress);
    }
    await pause(wait);
  }
}

// The job was quicker than the wish to cancel it, so the model that it made goes.
async function undo({ result }) {
  if (result.coefficients) await call(`models/${result.model_id}`, { method: "DELETE" });
  return null;
}

$("cancel").onclick = () => state.work?.cancel?.();

watch(["work"], () => {
  const { text, progress, isBusy, cancel } = state.work ?? {};
  $("work").hidden = !text;
  $("status").textContent = text ?? "";
  $("progress").hidden = !isBusy;
  $("cancel").hidden = !cancel;
  if (progress === undefined) $("progress").removeAttribute("value");
  else $("progress").value = progress;
  // Not `disabled`, which would take the keyboard's focus away.
  for (const button of all("[data-work]")) button.setAttribute("aria-disabled", Boolean(isBusy));
});
