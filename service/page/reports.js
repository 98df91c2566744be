// A report in a frame, with its downloads.

import { call } from "./api.js";
import { $, all, element, save } from "./dom.js";
import { guarded } from "./problems.js";

export const download = (title, path, name) =>
  element("button", { type: "button", onclick: guarded(async () => save(await (await call(path)).blob(), name)) }, title);

// No script may run in it, so sharing the origin only lets its height be read, and lets it be printed.
function frameOf(page, title) {
  const frame = element("iframe", { title, srcdoc: page });
  frame.sandbox = "allow-downloads allow-same-origin allow-modals";
  return frame;
}

// Not every browser prints what is folded.
function print(frame) {
  for (const each of all("details", frame.contentDocument)) each.open = true;
  frame.contentWindow.print();
}

export function printing(title, path) {
  async function start() {
    const frame = Object.assign(frameOf(await (await call(path)).text(), title), { id: "to-print", inert: true, onload: () => print(frame) });
    $("to-print")?.remove();
    document.body.append(frame);
  }
  return element("button", { type: "button", onclick: guarded(start) }, title);
}

// Each report gets a new frame, since one that is used again may never be painted.
export async function showReport(place, path, name, ...downloads) {
  const waiting = element("p", { className: "quiet" }, "Drawing the report…");
  place.replaceChildren(waiting);
  const page = await call(path).then((response) => response.text(), (error) => {
    waiting.remove();
    throw error;
  });
  if (!waiting.isConnected) return;
  const frame = frameOf(page, "Report");
  frame.onload = () => {
    const { body } = frame.contentDocument;
    new ResizeObserver(() => (frame.style.height = `${body.offsetHeight + 2}px`)).observe(body);
  };
  const buttons = [
    element("button", { type: "button", onclick: () => save(new Blob([page], { type: "text/html" }), `${name}.html`) }, "Download the report"),
    element("button", { type: "button", onclick: () => print(frame) }, "Print"),
  ];
  place.replaceChildren(element("div", { className: "buttons" }, ...buttons, ...downloads), frame);
}
