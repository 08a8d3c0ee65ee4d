// Polls Leadline and keeps the page true. The search is in the address, after the #.

import { ask, byId, definitions, fill, flagMeanings, joined, OUTCOMES, plural, span, when } from "./basics.js";
import { count, make } from "./dom.js";
import { conversationCard, requestRow } from "./list.js";

const ACTIVITY_PAUSE = 1000;
const MODELS_PAUSE = 5000;
const MODELS_PATIENCE = 15_000; // Leadline itself waits five seconds for a server.
const TYPING_PAUSE = 200;

const form = byId("search");
const shown = { search: null, newest: null }; // What the list of requests was drawn from.
let lastAnswer = null;

const search = () => new URLSearchParams(location.hash.slice(1));
const isHeld = () => byId("pause").ariaPressed === "true" || document.querySelector(".request[open]");

function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function warn(id, text) {
  setText(id, text);
  byId(id).hidden = !text;
}

// The connection

function showConnection(error) {
  if (!error) lastAnswer = new Date();
  const since = lastAnswer ? ` What is shown is from ${lastAnswer.toLocaleTimeString()}.` : "";
  const needsKey = error?.status === 401;
  const cause = needsKey ? "Leadline wants another key. Reload the page to sign in." : error?.message;
  setText("status", !error ? "Live" : needsKey ? "Signed out" : error.status ? "Error" : "No answer");
  byId("status").className = error ? "lost" : "live";
  warn("connection-trouble", error ? cause + since : "");
  document.body.classList.toggle("stale", Boolean(error));
  if (error) byId("running").replaceChildren();
}

// The search

/** The address of this search with some of its fields changed. Null removes a field. */
function link(changes) {
  const fields = search();
  for (const [name, value] of Object.entries({ before: null, ...changes })) {
    if (value === null) fields.delete(name);
    else fields.set(name, value);
  }
  return `#${fields}`;
}

function query(fields) {
  const asked = new URLSearchParams(fields);
  // A time is given to the minute, so the last minute is taken whole.
  for (const [name, slack] of [["since", 0], ["until", 60]]) {
    if (asked.has(name)) asked.set(name, new Date(asked.get(name)) / 1000 + slack);
  }
  return asked;
}

function fillForm() {
  for (const field of form.elements) field.value = search().get(field.name) ?? "";
}

function searchChanged() {
  const fields = [...form.elements].map((field) => [field.name, field.value.trim() || null]);
  history.replaceState(null, "", link(Object.fromEntries(fields)));
  refresh();
}

// Requests

function showFound({ groups, total, older }, newest) {
  const fields = search();
  const inside = fields.has("conversation");
  const filtered = [...fields.keys()].some((name) => name !== "before");
  const toConversation = inside ? null : (conversation) => link({ conversation });
  const fresh = shown.search !== location.hash;
  if (fresh) byId("requests").replaceChildren();
  fill(byId("requests"), groups, (group) => conversationCard(group, toConversation));
  const none = filtered ? "No request matches." : "No requests yet. They appear here as they end.";
  setText("total", total ? `${plural(total, "request")}${filtered ? " found" : ""}` : none);
  byId("everything").hidden = !filtered;
  Object.assign(byId("older"), { hidden: !older, href: link({ before: older }) });
  Object.assign(byId("newest"), { hidden: !fields.has("before"), href: link({}) });
  if (shown.newest === null) byId("welcome").open = !newest;
  if (fresh && total === 1 && groups[0].requests[0].id === fields.get("text")) {
    byId("requests").querySelector(".request").open = true;
  }
  Object.assign(shown, { search: location.hash, newest });
}

function runningChip({ id, model, stage, seconds, tokens }) {
  const about = joined([tokens && plural(tokens, "token"), `${stage} (${Math.floor(seconds)} s)`]);
  return span("chip", make("code", {}, id), " ", span("name", model), " ", about);
}

function showActivity(state) {
  warn("store-trouble", joined([state.trouble, state.unsaved[0] && "The newest requests wait in memory, and can't be searched yet."], " "));
  const chips = state.running.map(runningChip);
  byId("running").replaceChildren(span("faint", chips.length ? "Running:" : "Nothing is running."), ...chips);
  if (state.runs) fill(byId("runs"), state.runs, runRow);
  const held = isHeld() && shown.search === location.hash;
  if (!held) fill(byId("unsaved"), state.unsaved, requestRow);
  if (!held && state.found) showFound(state.found, state.newest);
  const waiting = held && state.newest > shown.newest && `: ${count(state.newest - shown.newest)} new`;
  setText("pause", held ? `Resume${waiting || ""}` : "Pause");
}

let latest = 0;
async function refresh() {
  const turn = ++latest;
  const asked = query(search());
  if (shown.search === location.hash) asked.set("seen", shown.newest);
  try {
    if (!flagMeanings.size) learnFlags(await ask("flags"));
    const state = await ask(`activity?${asked}`);
    if (turn === latest) showActivity(state);
    showConnection(null);
  } catch (error) {
    if (turn === latest) showConnection(error);
  }
}

function learnFlags(meanings) {
  if (flagMeanings.size) return;
  for (const [code, meaning] of Object.entries(meanings)) {
    flagMeanings.set(code, meaning);
    form.elements.flag.append(make("option", { title: meaning }, code));
  }
  form.elements.flag.value = search().get("flag") ?? "";
}

// Models and probe runs

function modelRow({ name, server, loaded, window, trained_window, safe_depth }) {
  const size = window ? `window ${count(window)}` : "window known once loaded";
  const trained = trained_window > window && ` (trained for ${count(trained_window)})`;
  return make(
    "div", { className: "row" },
    span(loaded ? "live" : "faint", loaded ? "loaded" : "not loaded"),
    span("", span("name", name), span("faint", ` on ${server}`)),
    span("", size, span("faint", trained)),
    span("", safe_depth),
  );
}

async function refreshModels() {
  try {
    const { models, troubles } = await ask("models", MODELS_PATIENCE);
    warn("server-trouble", troubles.join(" "));
    fill(byId("models"), models.sort((a, b) => b.loaded - a.loaded), modelRow);
  } catch (error) {
    warn("server-trouble", document.body.matches(".stale") ? "" : `The models can't be listed. ${error.message}`);
  }
}

function runRow({ id, time, model, suite, verdict, safe_tokens }) {
  const depth = safe_tokens && `, held to ${count(safe_tokens)} tokens`;
  const cells = [when(time), span("name", model), span("", `run ${id}: ${suite}`)];
  return make("a", { className: "row", href: `runs/${id}` }, cells, span("", span(verdict, verdict), depth));
}

// Starting

function address(url) {
  const copy = make("button", { type: "button" }, "Copy");
  copy.onclick = () => navigator.clipboard.writeText(url).then(() => (copy.textContent = "Copied"));
  return [make("code", {}, url), " ", isSecureContext && copy]; // Other pages have no clipboard.
}

async function keep(task, pause) {
  if (!document.hidden) await task();
  setTimeout(keep, document.hidden ? ACTIVITY_PAUSE / 2 : pause, task, pause);
}

const base = new URL("..", location.href).href.replace(/\/$/, "");
byId("addresses").append(...definitions([
  ["OpenAI", address(`${base}/v1`)],
  ["Ollama", address(base)],
  ["Anthropic", address(base)],
]));
for (const [name, title] of Object.entries(OUTCOMES)) {
  form.elements.outcome.append(make("option", { title }, name));
}

let typing;
form.oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(searchChanged, TYPING_PAUSE);
};
form.onsubmit = (event) => event.preventDefault();
byId("pause").onclick = () => {
  const resume = isHeld();
  byId("pause").ariaPressed = String(!resume);
  for (const row of document.querySelectorAll(".request[open]")) row.open = false;
  refresh();
};
addEventListener("hashchange", async () => {
  fillForm();
  await refresh();
  form.scrollIntoView({ block: "nearest" });
});
document.addEventListener("visibilitychange", () => {
  setText("status", "Connecting"); // A hidden page doesn't poll.
  byId("status").className = "";
});

fillForm();
keep(refresh, ACTIVITY_PAUSE);
keep(refreshModels, MODELS_PAUSE);
