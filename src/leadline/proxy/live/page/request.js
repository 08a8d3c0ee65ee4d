// One request in full: the map of its messages, and its figures.

import { ask, definitions, flagMeanings, fold, inParts, joined, OUTCOMES, plural, seconds, span } from "./basics.js";
import { count, make } from "./dom.js";
import { recordedText } from "./recorded.js";

export const PARTS = ["head", "kept", "recalled", "marker"];
const FATES = {
  kept: "forwarded whole",
  shrunk: "forwarded in part",
  recalled: "left out, but quoted in whole or in part",
  logged: "left out, but named in the log of the work",
  evicted: "left out",
  unsent: "never sent to the model",
};
const ROWS = 100;

export const breakdown = (tokens) =>
  joined(PARTS.map((part) => tokens[part] > 0 && `${count(tokens[part])} ${part}`), " + ");

const weight = (messages) => messages.reduce((sum, message) => sum + (message.tokens ?? 1), 0);
const size = (messages) => (messages[0].tokens === null ? "" : plural(weight(messages), "token"));
const fate = (name) => span("fate", make("i", { className: name }), name);
const place = ({ index }) => (index < 0 ? "system" : `${index}`);

/** Runs of neighbours that have the same key. */
function runsOf(messages, keyOf) {
  const runs = [];
  for (const message of messages) {
    const last = runs.at(-1);
    if (last && keyOf(last[0]) === keyOf(message)) last.push(message);
    else runs.push([message]);
  }
  return runs;
}

function strip(messages) {
  const blocks = runsOf(messages, (message) => message.fate).map((run) => {
    const block = make("i", { className: run[0].fate, title: `${range(run)}: ${run[0].fate}` });
    block.style.flexGrow = weight(run);
    return block;
  });
  return make("div", { className: "strip", role: "img", ariaLabel: "The messages to scale" }, blocks);
}

const range = (run) => (run[1] ? `${place(run[0])}–${place(run.at(-1))}` : place(run[0]));

function line(tag, run, why) {
  const what = run[1] ? plural(run.length, "message") : run[0].role;
  const cells = [span("", range(run)), span("", what), span("", size(run)), fate(run[0].fate)];
  return make(tag, { className: "message" }, cells, span("faint", why));
}

/** Neighbours with one fate for one reason share a line, which unfolds. */
function runLine(run) {
  if (!run[1]) return line("div", run, run[0].why);
  const each = () => [inParts(run, (message) => line("div", [message], ""), ROWS)];
  return fold("run", line("summary", run, run[0].why), each);
}

function map(messages) {
  const tallies = Object.entries(FATES).map(([name, meaning]) => {
    const own = messages.filter((message) => message.fate === name).length;
    return own > 0 && make("li", {}, fate(name), ` ${count(own)}: ${meaning}`);
  });
  const runs = runsOf(messages, (message) => message.fate + message.why);
  return [
    make("h4", {}, `The client sent ${plural(messages.length, "message")}`),
    strip(messages),
    make("ul", { className: "legend" }, tallies),
    make("div", { className: "map" }, inParts(runs, runLine, ROWS)),
  ];
}

/** For an entry whose map is no longer stored, or never was. */
function messageLists({ evicted_messages, shrunk_messages, lists_cut }) {
  const spans = evicted_messages.map(([a, b]) => (a === b ? `${a}` : `${a}–${b}`));
  const lists = [
    spans.length && `evicted ${spans.join(", ")}`,
    shrunk_messages.length && `shrunk ${shrunk_messages.join(", ")}`,
    lists_cut && "and perhaps more",
  ];
  return joined(lists, "; ");
}

function facts(entry) {
  const { tokens, usage } = entry;
  const flag = (code) => make("p", {}, span("flags", code), " ", flagMeanings.get(code));
  const section = ({ name, tokens }) => `${name.replaceAll("_", " ")} ${count(tokens)}`;
  const read = entry.outcome === "compacted" && entry.reading?.parts > 1;
  const outcome = read ? "It was too long for one call." : OUTCOMES[entry.outcome];
  return definitions([
    ["Outcome", `${outcome} Status ${joined([entry.status, entry.error])}.`],
    ["Flags", entry.flags.length && entry.flags.map(flag)],
    ["Warming", entry.notes.warming],
    ["Checks", joined(entry.checks)],
    ["Request", joined([entry.id, entry.route, entry.model])],
    ["Sent", tokens && `${count(tokens.original)} tokens${tokens.exact ? "" : " (estimated)"}`],
    ["Forwarded", tokens?.forwarded && `${count(tokens.forwarded)} = ${breakdown(tokens)}`],
    ["Sections", joined((entry.sections ?? []).map(section))],
    ["Evicted", tokens?.evicted && plural(tokens.evicted, "token")],
    ["Room", tokens && `${count(tokens.budget)} for the prompt, in a window of ${count(tokens.window)}`],
    ["Messages", !entry.messages && messageLists(entry)],
    ["Server", usage && joined([
      `read ${count(usage.prompt_tokens)}`,
      entry.cache_reuse !== null && `${Math.round(100 * entry.cache_reuse)}% of them cached`,
      `wrote ${count(usage.reply_tokens)}`,
    ])],
    ["Time", joined([
      entry.fit_seconds && `ready to send after ${seconds(entry.fit_seconds)}`,
      entry.first_token_seconds && `first token after ${seconds(entry.first_token_seconds)}`,
      `ended after ${seconds(entry.seconds)}`,
    ])],
  ]);
}

export async function requestDetails(id) {
  const entry = await ask(`requests/${encodeURIComponent(id)}`);
  const hint = (text) => make("p", { className: "hint" }, text);
  return [
    entry.reading && make("p", { className: "document" }, entry.notes.reading),
    ...(entry.messages?.length ? map(entry.messages) : [hint("No map of its messages is stored.")]),
    entry.recording
      ? recordedText(id, entry.reading?.calls > 1)
      : hint("The ledger holds no text. To see the text too, start Leadline with --record."),
    make("dl", {}, facts(entry)),
  ];
}
