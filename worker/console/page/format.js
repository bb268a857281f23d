export const whole = (n) => Math.round(n).toLocaleString("en");
export const number = (n) => n.toLocaleString("en", { maximumFractionDigits: n < 1 ? 2 : n < 100 ? 1 : 0 });
export const compact = (n) => n.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
export const count = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (text.endsWith(".") ? "" : ".");
export const moment = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });
export const secondsBetween = (from, to) => (new Date(to) - new Date(from)) / 1000;

export function duration(seconds, figure = number) {
  if (seconds > 0 && seconds < 1) return `${seconds < 0.001 ? "<1" : whole(seconds * 1000)} ms`;
  if (seconds < 90) return `${figure(seconds)} s`;
  if (seconds < 5400) return `${figure(seconds / 60)} min`;
  if (seconds < 172800) return `${figure(seconds / 3600)} h`;
  return `${figure(seconds / 86400)} d`;
}

// now is the worker's time, since the visitor's clock may be wrong.
export function relative(time, now) {
  const seconds = secondsBetween(time, now);
  if (Math.abs(seconds) < 2) return "just now";
  return seconds > 0 ? `${duration(seconds, whole)} ago` : `in ${duration(-seconds, whole)}`;
}
