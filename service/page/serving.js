// What a name serves. Nothing else on the page changes that, and each change here asks first.

import { call, json } from "./api.js";
import { $, nameOf } from "./dom.js";
import { say } from "./jobs.js";
import { guarded } from "./problems.js";
import { listModels, modelPath } from "./result.js";
import { state, update, watch } from "./state.js";
import { certifiesNothing } from "./wording.js";

const putVersion = (version) => json(`names/${state.shown.name}`, { method: "PUT", body: JSON.stringify({ version }) });

// It may have changed since it was shown.
async function current() {
  update({ versions: await json(`names/${state.shown.name}`) });
  return state.versions;
}

async function changed(versions) {
  update({ versions });
  say(`The name ${versions.name} now serves version ${versions.serving}.`);
  await listModels();
}

async function serve() {
  const [{ name, version }, { pinned, serving, versions }] = [state.shown, await current()];
  // A pin promotes its version. Only the latest stays served without one.
  const staysPinned = Boolean(pinned) || version < Math.max(...versions);
  const question = [
    `Callers of “${name}” will get version ${version}${serving ? `, in place of version ${serving}` : ""}.`,
    certifiesNothing(state.shown) && "It certified nothing, and will send every row to a person.",
    staysPinned && "It will be pinned.",
    "Serve it?",
  ];
  if (!confirm(question.filter(Boolean).join(" "))) return;
  const result = await putVersion(version);
  await changed(staysPinned ? result : await putVersion(null));
  $("pin").focus();
}

async function pin() {
  const [{ name, version }, { pinned, serving, versions }] = [state.shown, await current()];
  const later = versions.filter((each) => each > version);
  if (serving !== version) return;
  if (pinned && later.length && !confirm(`“${name}” will leave version ${version} for the latest of ${later.join(", ")} that was promoted, if any was. Unpin it?`)) return;
  await changed(await putVersion(pinned ? null : version));
}

async function remove() {
  const { shown } = state;
  const isServed = shown.name && (await current()).serving === shown.version;
  const served = isServed ? ` Callers of “${shown.name}” are using it now, and will get an earlier version or none.` : "";
  if (!confirm(`Delete ${nameOf(shown)} for good?${served}`)) return;
  await call(modelPath(), { method: "DELETE" });
  update({ shown: null, versions: null });
  say(`Deleted ${nameOf(shown)}.`);
  await listModels();
  $("saved-title").focus();
}

watch(["shown", "versions"], () => {
  const { shown, versions } = state;
  if (!shown) return;
  const [isPinned, isServed] = [versions?.pinned, versions?.serving].map((each) => Boolean(each) && each === shown.version);
  const serves = isServed ? "this version" : versions?.serving ? `version ${versions.serving}` : "no version yet";
  $("standing").textContent = versions ? `“${shown.name}” serves ${serves}${versions.pinned ? ", which is pinned" : ""}.` : "";
  $("serve").hidden = !versions || isServed;
  $("pin").hidden = !isServed;
  $("pin").textContent = isPinned ? "Unpin" : "Pin this version";
  $("delete").hidden = isPinned;
});

$("serve").onclick = guarded(serve);
$("pin").onclick = guarded(pin);
$("delete").onclick = guarded(remove);
