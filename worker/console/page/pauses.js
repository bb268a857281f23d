import { post } from "./api.js";
import { byId, el, show } from "./dom.js";
import { sentence } from "./format.js";
import { badge, rows, when } from "./parts.js";

const describe = ({ tenant, type }) => `${type || "every job"} of ${tenant || "every tenant"}`;

async function change(path, { tenant, type }, done) {
  try {
    await post(path, { tenant, type });
    show(byId("pause-result"), el("span.quiet", done));
    return true;
  } catch (error) {
    show(byId("pause-result"), el("span.problem", sentence(error.message)));
    return false;
  }
}

async function resume(pause) {
  if (await change("resume", pause, `Resumed ${describe(pause)}. The jobs start within about half a minute.`)) byId("pauses-title").focus();
}

byId("pause").addEventListener("submit", async (event) => {
  event.preventDefault();
  const pause = { tenant: byId("pause-tenant").value.trim(), type: byId("pause-type").value };
  if (await change("pause", pause, `Paused ${describe(pause)}. Every replica follows within seconds.`)) event.target.reset();
});

export function showPauses({ pauses, types, busiest, now }) {
  const row = (pause) =>
    el("li", { key: describe(pause) },
      el("p.what", badge("warning", "Paused"), " ", el("b", describe(pause)), " ", el("span.quiet", when(pause.since, now))),
      el("button", { onclick: () => resume(pause), "aria-label": `Resume ${describe(pause)}` }, "Resume"));
  show(byId("pauses"), rows(pauses, now, "Nothing is paused. A paused job waits in its queue and uses up no tries.", row));
  show(byId("pause-type"), el("option", { value: "" }, "Every type"), types.map((type) => el("option", type)));
  show(byId("tenant-names"), busiest.map((t) => t.name).filter(Boolean).sort().map((name) => el("option", name)));
}
