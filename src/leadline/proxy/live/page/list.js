// The list of requests: a card for each conversation, with a chart and a row for each request.

import { ask, fold, joined, OUTCOMES, plural, span, when, flagMeanings } from "./basics.js";
import { count, make } from "./dom.js";
import { breakdown, PARTS, requestDetails } from "./request.js";

const CHART = { width: 240, height: 40, margin: 3 };

// The window has one width in every row. Evicted tokens lie past it, and fade where they run out.
function bar(tokens) {
  const block = (part) => {
    const made = make("i", { className: part });
    made.style.width = `${(100 * tokens[part]) / tokens.window}%`;
    return tokens[part] > 0 && made;
  };
  const title = joined([breakdown(tokens), tokens.evicted > 0 && `${count(tokens.evicted)} evicted`]);
  const halves = [span("window", PARTS.map(block)), span("past", block("evicted"))];
  return make("span", { className: "bar", role: "img", title }, halves);
}

function outcome({ tokens, outcome, compacted, error, flagged, flags, reading }) {
  const made = make("span", { title: reading ? "" : OUTCOMES[outcome] });
  if (error) made.append(span(outcome, `${outcome}: ${error}`));
  else if (!tokens) made.append(outcome);
  else if (reading?.parts > 1) made.append(`${count(tokens.original)} tokens, read in ${reading.parts} parts`);
  else if (compacted) made.append(`${count(tokens.original)} → ${count(tokens.forwarded)} tokens`);
  else made.append(`${count(tokens.original)} tokens, whole`);
  for (const code of flagged ? flags : []) {
    made.append(" ", make("span", { className: "flags", title: flagMeanings.get(code) ?? "" }, code));
  }
  return made;
}

const notSent = ({ tokens }) =>
  tokens?.original ? `${count(tokens.original)} tokens, none forwarded` : "nothing forwarded";

export function requestRow(entry) {
  // A document's calls add up to more than the window, so the bar shows the largest of them.
  const largest = entry.reading?.largest_prompt;
  const oneCall = largest && { kept: Math.max(largest - entry.tokens.head, 0), marker: 0 };
  const size = entry.tokens?.forwarded ? bar({ ...entry.tokens, ...oneCall }) : span("faint", notSent(entry));
  const name = span("", make("code", {}, entry.id), " ", span("name", entry.model));
  const summary = make("summary", { className: "row" }, when(entry.time), name, size, outcome(entry));
  return fold("request", summary, () => requestDetails(entry.id));
}

function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

/** What the client sent and what the model got, request by request, with a dot at each compaction. */
function chart(points) {
  const { width, height, margin } = CHART;
  const top = Math.max(...points.map((point) => Math.max(point.sent, point.got)));
  const x = (at) => margin + (at * (width - 2 * margin)) / (points.length - 1);
  const y = (tokens) => height - margin - (tokens * (height - 2 * margin)) / top;
  const line = (name) => points.map((point, at) => `${x(at)},${y(point[name])}`).join(" ");
  const svg = shape("svg", { viewBox: `0 0 ${width} ${height}`, "aria-hidden": true });
  svg.append(shape("polyline", { class: "sent", points: line("sent") }));
  svg.append(shape("polyline", { class: "got", points: line("got") }));
  points.forEach((point, at) => {
    if (point.compaction) svg.append(shape("circle", { cx: x(at), cy: y(point.got), r: 2.5 }));
  });
  return svg;
}

async function drawCourse(figure, id) {
  const { requests, points } = await ask(`conversations/${encodeURIComponent(id)}`);
  if (points.length < 2) return;
  const last = points.at(-1);
  const compactions = plural(points.filter((point) => point.compaction).length, "compaction");
  const caption = [
    span("sent", `client sent ${count(last.sent)}`),
    span("got", `model got ${count(last.got)}`),
    span("compaction", compactions, points.length < requests && ` in ${points.length} requests`),
  ];
  figure.replaceChildren(chart(points), make("figcaption", {}, caption));
}

/** `link` gives the address of a conversation's own list, and is null in that list. */
export function conversationCard({ id, matches, requests }, link) {
  const figure = make("figure", {});
  const name = id ? ["Conversation ", make("code", {}, id.slice(-8))] : "Requests outside a conversation";
  const amount = plural(matches, "request");
  const more = link && matches > requests.length;
  const all = more ? make("a", { href: link(id) }, `all ${amount}`) : amount;
  const heading = make("h3", {}, name, span("faint", " · ", all));
  // The list says so if Leadline stops answering, and a card is of use without its chart.
  if (id) drawCourse(figure, id).catch(() => {});
  const header = make("header", {}, heading, figure);
  return make("article", { className: "list" }, header, requests.map(requestRow));
}
