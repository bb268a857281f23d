import { get, token } from "./api.js";
import { showCharts } from "./charts.js";
import { byId, el, show } from "./dom.js";
import { moment, sentence } from "./format.js";
import { showLetters } from "./letters.js";
import { showPanels } from "./panels.js";
import { showPauses } from "./pauses.js";
import { showSweep } from "./sweep.js";

const interval = 2000;
const eagerInterval = 400;
const patience = 5000;

let timer;
let polls = 0;
let eagerPolls = 8; // made sooner, while the worker is likely to be loading what was asked for
let lastHeard;

function showLink(mode, text) {
  document.body.dataset.link = mode;
  show(byId("link"), text);
  byId("sign-in").hidden = mode !== "locked";
  byId("verdict").hidden = mode === "locked";
  byId("panels").hidden = mode === "locked" || !lastHeard;
  byId("sign-out").hidden = mode === "locked" || !token.get();
}

function showVerdict(level, text, notes) {
  byId("verdict").className = level;
  show(byId("verdict"), el("p.sentence", text), notes.map((note) => el("p.quiet", sentence(note))));
}

function showState(state) {
  lastHeard = state.now;
  showLink("live", "Live");
  show(byId("where"), "Account ", el("b", state.account), state.replica && [" · replica ", el("b", state.replica)]);
  showVerdict(state.verdict.level, state.verdict.sentence, state.warnings);
  for (const part of [showCharts, showPanels, showPauses, showSweep, showLetters]) part(state);
}

function showLost(error) {
  showLink("lost", "Disconnected");
  const age = lastHeard ? [`the figures below are from ${moment(lastHeard)}`] : [];
  showVerdict("failing", sentence(`${error.message}; trying again`), age);
}

function showSignIn(wrong) {
  token.clear();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  showLink("locked", "Signed out");
  show(byId("where"));
  show(byId("sign-in-error"), wrong && "That is not the token.");
  byId("token").focus();
}

// A hidden tab asks for nothing, and so costs no storage calls.
async function poll() {
  clearTimeout(timer);
  if (document.hidden) return;
  const mine = ++polls;
  const { state, error } = await get("state", {}, patience).then((state) => ({ state }), (error) => ({ error }));
  if (mine !== polls) return;
  if (error?.status === 401) return showSignIn(Boolean(token.get()));
  timer = setTimeout(poll, eagerPolls-- > 0 || state?.sweep?.running ? eagerInterval : interval);
  if (error) showLost(error);
  else showState(state);
}

function pollEagerly() {
  eagerPolls = 8;
  poll();
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const typed = byId("token").value.trim();
  event.target.reset();
  if (!/^[!-~]+$/.test(typed)) return showSignIn(true); // no header could carry it
  token.set(typed);
  pollEagerly();
});

byId("sign-out").addEventListener("click", () => {
  token.clear();
  location.reload();
});

addEventListener("acted", pollEagerly);
document.addEventListener("visibilitychange", pollEagerly);
poll();
