// A certificate's claims, as sentences about the user's own outcome.

import { exactPercent } from "./dom.js";

// By a certificate's entry: its field in `max_error`.
export const RATES = { positive: "among_positive", negative: "among_negative", missed: "missed", false_alarms: "false_alarms" };

export const classText = (side, { classes, options }) => `${options.target ?? "outcome"} = ${[classes[side]].flat().join(" or ")}`;

export function claim(rate, target, model) {
  const [label, other] = ["positive", "false_alarms"].includes(rate) ? ["positive", "negative"] : ["negative", "positive"];
  const rows = rate === label ? `labelled ${label} have ${classText(other, model)}` : `with ${classText(other, model)} are labelled ${label}`;
  return `At most ${exactPercent(target)} of the rows ${rows}`;
}
