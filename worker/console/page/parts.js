import { el } from "./dom.js";
import { moment, relative, secondsBetween } from "./format.js";

const staleSeconds = 45;

export const empty = (text) => el("p.empty", text);
export const badge = (tone, text) => el(`span.badge.${tone}`, text);
export const when = (time, now) => el("time", { datetime: time, title: moment(time) }, relative(time, now));

// Says so if a panel is not current.
export function staleness({ at, error }, now) {
  if (error) return el("p.problem", at ? ["Last read ", when(at, now), "; since then: "] : "Cannot be read: ", error);
  return at && secondsBetween(at, now) > staleSeconds && el("p.note", "As of ", when(at, now), ".");
}

// A panel's rows, or why there are none.
export function rows(panel, now, none, row) {
  const body = panel.items.length ? el("ul.rows", panel.items.map(row)) : panel.at ? empty(none) : !panel.error && empty("Loading…");
  return [body, staleness(panel, now)];
}
