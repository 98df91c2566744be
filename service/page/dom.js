// Elements, and numbers as text. Users' text only ever becomes a text node.

export const $ = (id) => document.getElementById(id);
export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

// Keeps the choice that was made, if it is still on offer.
export function offer(select, values, empty, otherwise = "") {
  const chosen = values.includes(select.value) ? select.value : otherwise;
  select.replaceChildren(new Option(empty, ""), ...values.map((value) => new Option(value, value)));
  select.value = values.includes(chosen) ? chosen : "";
}

export function save(blob, name) {
  const link = element("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export const count = (rows) => Math.round(rows).toLocaleString("en");
export const counted = (number, noun) => `${count(number)} ${noun}${Math.round(number) === 1 ? "" : "s"}`;
export const nameOf = (model) => (model.name ? `${model.name}@${model.version}` : model.model_id.slice(0, 12));

export const exactPercent = (share) => `${Number((100 * share).toPrecision(12))}%`;

// Only none reads as 0%, and only all as 100%.
export function percent(share) {
  if (!Number.isFinite(share)) return "–";
  const nearness = 100 * Math.min(share, 1 - share);
  if (nearness < 1e-9) return `${Math.round(100 * share)}%`;
  return `${(100 * share).toFixed(nearness < 0.1 ? Math.ceil(-Math.log10(nearness)) + 1 : 1)}%`;
}
