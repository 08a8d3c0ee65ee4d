// Polls the proxy and draws what it says. Text only ever enters the page as text nodes.

const PARTS = ["head", "kept", "recalled", "marker"];
const FLAGS = {
  reply_failed: "The reply failed its check.",
  reply_unchecked: "The reply couldn't be checked.",
  reply_cut_by_window: "The window filled before the reply ended.",
  thinking_only: "Thinking took all the reply's tokens.",
  marker_in_call: "A tool call repeats Leadline's note about left-out text.",
  server_cut: "The server read less than it was sent.",
  tools_dropped: "The model's template has no place for tools.",
  over_budget: "The prompt is over the budget, and the policy is only to observe.",
};

const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en");
const seconds = (value) =>
  value < 1 ? `${(value * 1000).toFixed(value < 0.01 ? 1 : 0)} ms` : `${value.toFixed(1)} s`;
const joined = (items, between = ", ") => items.filter(Boolean).join(between);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

function when(time) {
  const date = new Date(time * 1000);
  const today = date.toDateString() === new Date().toDateString();
  const text = today
    ? date.toLocaleTimeString([], { hourCycle: "h23" })
    : date.toLocaleDateString([], { month: "short", day: "numeric" });
  return Object.assign(element("span", "faint", text), { title: date.toLocaleString() });
}

// The window has one width in every row. Evicted tokens lie past it, and fade where they run out.
function bar(tokens) {
  const block = (part) => {
    const made = element("i", part);
    made.style.width = `${(100 * tokens[part]) / tokens.window}%`;
    return tokens[part] > 0 && made;
  };
  const inside = element("span", "window", ...PARTS.map(block));
  const past = element("span", "past", block("evicted"));
  const title = joined([breakdown(tokens), tokens.evicted > 0 && `${number(tokens.evicted)} evicted`]);
  return Object.assign(element("span", "bar", inside, past), { role: "img", title });
}

const breakdown = (tokens) =>
  joined(PARTS.map((part) => tokens[part] > 0 && `${number(tokens[part])} ${part}`), " + ");

function outcome({ tokens, outcome, compacted, error, flagged, flags, checks }) {
  const made = element("span");
  if (error) made.append(element("span", outcome, `${outcome}: ${error}`));
  else if (compacted) made.append(`${number(tokens.original)} → ${number(tokens.forwarded)} tokens`);
  else made.append(`${number(tokens.original)} tokens`);
  if (flagged) {
    const verdict = (code) => (code === "reply_failed" ? `${code} (${checks.at(-1)})` : code);
    made.append(" ", element("span", "flags", joined(flags.map(verdict))));
  }
  return made;
}

function facts(entry) {
  const { tokens, usage } = entry;
  const spans = entry.evicted_messages.map(([a, b]) => (a === b ? `${a}` : `${a}–${b}`));
  return {
    Request: joined([entry.id, entry.route, entry.model, `status ${entry.status}`]),
    Sent: tokens && `${number(tokens.original)} tokens${tokens.exact ? "" : " (estimated)"}`,
    Forwarded: tokens?.forwarded && `${number(tokens.forwarded)} = ${breakdown(tokens)}`,
    Evicted: tokens?.evicted && number(tokens.evicted),
    Room: tokens && `window ${number(tokens.window)}, budget ${number(tokens.budget)}`,
    Messages: joined([
      spans.length && `evicted ${spans.join(", ")}`,
      entry.shrunk_messages.length && `shrunk ${entry.shrunk_messages.join(", ")}`,
    ], "; "),
    Server: usage && joined([
      `read ${number(usage.prompt_tokens)}`,
      entry.cache_reuse !== null && `${Math.round(100 * entry.cache_reuse)}% of them cached`,
      `wrote ${number(usage.reply_tokens)}`,
    ]),
    Time: joined([
      entry.fit_seconds && `fitted after ${seconds(entry.fit_seconds)}`,
      entry.first_token_seconds && `first token after ${seconds(entry.first_token_seconds)}`,
      `ended after ${seconds(entry.seconds)}`,
    ]),
    Checks: joined(entry.checks),
    Flags: joined(entry.flags.map((code) => FLAGS[code] ?? `${code}.`), " "),
  };
}

function request(entry) {
  const details = Object.entries(facts(entry))
    .filter(([, text]) => text)
    .flatMap(([name, text]) => [element("dt", "", name), element("dd", "", text)]);
  const size = entry.tokens?.forwarded ? bar(entry.tokens) : element("span", "faint", notSent(entry));
  const line = [when(entry.time), element("span", "name", entry.model), size, outcome(entry)];
  return element("details", "", element("summary", "row", ...line), element("dl", "", ...details));
}

const notSent = ({ tokens }) =>
  tokens?.original ? `${number(tokens.original)} tokens, none forwarded` : "nothing forwarded";

function model({ name, server, loaded, window, trained_window, safe_depth, held_to }) {
  const size = window ? `window ${number(window)}` : "window known once loaded";
  const trained = trained_window > window && ` (trained for ${number(trained_window)})`;
  const depth = safe_depth ? `safe depth ${number(safe_depth)}`
    : held_to && `held to ${number(held_to)}, the deepest tried`;
  return element(
    "div", "row",
    element("span", loaded ? "live" : "faint", loaded ? "loaded" : "idle"),
    element("span", "", element("span", "name", name), element("span", "faint", ` on ${server}`)),
    element("span", "", size, element("span", "faint", trained)),
    element("span", depth ? "" : "faint", depth || "no safe depth applied"),
  );
}

function run({ id, time, model, suite, verdict, safe_tokens }) {
  const depth = safe_tokens && `, safe depth ${number(safe_tokens)}`;
  const line = [
    when(time),
    element("span", "name", model),
    element("span", "", `run ${id}: ${suite}`),
    element("span", "", element("span", verdict, verdict), depth),
  ];
  return Object.assign(element("a", "row", ...line), { href: `runs/${id}` });
}

// Rows that haven't changed are left alone, so they stay open, focused and selected.
function fill(id, items, draw) {
  const list = byId(id);
  const today = new Date().toDateString();
  const old = new Map([...list.children].map((row) => [row.key, row]));
  const rows = items.map((item) => {
    const key = today + JSON.stringify(item);
    return old.get(key) ?? Object.assign(draw(item), { key });
  });
  for (const row of old.values()) if (!rows.includes(row)) row.remove();
  rows.forEach((row, at) => list.children[at] === row || list.insertBefore(row, list.children[at]));
}

function warn(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
  byId(id).hidden = !text;
}

async function poll(route, pause, show) {
  if (!document.hidden) {
    // location.href, unlike a relative address, never holds a password, which fetch refuses.
    const url = new URL(route, location.href);
    const reply = await fetch(url, { cache: "no-store" }).catch(() => null);
    const state = reply?.ok && (await reply.json().catch(() => null));
    byId("status").className = state ? "live" : "lost";
    warn("status", state ? "Live" : "No answer from Leadline");
    if (state) show(state);
  }
  setTimeout(poll, document.hidden ? 500 : pause, route, pause, show);
}

poll("activity", 1000, (state) => {
  warn("store-trouble", state.trouble);
  fill("requests", state.requests, request);
  fill("flagged", state.flagged, request);
  fill("runs", state.runs, run);
});
poll("models", 5000, (state) => {
  warn("server-trouble", state.trouble);
  fill("models", state.models.sort((a, b) => b.loaded - a.loaded), model);
});
