// The list of saved models.

import { json } from "./api.js";
import { $, counted, element, nameOf } from "./dom.js";
import { guarded } from "./problems.js";
import { listModels, showModel } from "./result.js";
import { state, watch } from "./state.js";

function modelItem(model) {
  const facts = `${counted(model.rows, "row")}, ${counted(model.feature_count, "feature")}, ${new Date(model.created_at).toLocaleString()}`;
  const button = element(
    "button",
    {
      type: "button",
      ariaCurrent: model.model_id === state.shown?.model_id,
      onclick: guarded(async () => showModel(await json(`models/${model.model_id}`))),
    },
    nameOf(model),
    model.served && element("b", {}, " served"),
    model.description && element("small", {}, model.description.slice(0, 120)),
    element("small", {}, facts),
  );
  return element("li", {}, button);
}

watch(["models", "shown"], () => {
  const none = element("li", { className: "quiet" }, state.models ? "None yet." : "Not read yet.");
  $("models").replaceChildren(...(state.models?.length ? state.models.map(modelItem) : [none]));
  $("older").hidden = !state.nextModels;
});

$("to-saved").onclick = () => $("saved-title").focus();
$("older").onclick = guarded(() => listModels(state.nextModels));
