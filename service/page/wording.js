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

// A certificate's or a check's entries that have a target.
export const targetsOf = (certificate) => Object.keys(RATES).filter((rate) => certificate?.[rate]?.target).map((rate) => [rate, certificate[rate]]);
export const certifiesNothing = ({ certificate }) => Boolean(certificate) && !targetsOf(certificate).some(([, side]) => side.certified);

// The thresholds that ask for the same certificate again.
export const sameTargets = (certificate) => ({
  max_error: Object.fromEntries(targetsOf(certificate).map(([rate, side]) => [RATES[rate], side.target])),
  confidence: certificate.confidence,
});
