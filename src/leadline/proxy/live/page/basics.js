// What every part of the live page uses: asking Leadline, and spelling times and terms.

import { make } from "./dom.js";

const PATIENCE = 8000; // Milliseconds until an unanswered request counts as lost.

export const OUTCOMES = {
  whole: "Leadline left nothing out.",
  compacted: "It was too long, so Leadline left some of it out.",
  refused: "Leadline or the server wouldn't take it.",
  failed: "The server or Leadline failed.",
  cancelled: "The client hung up.",
};

/** Each flag's meaning, once Leadline has given them. */
export const flagMeanings = new Map();

export const byId = (id) => document.getElementById(id);
export const span = (className, ...children) => make("span", { className }, ...children);
export const joined = (items, between = ", ") => items.filter(Boolean).join(between);
export const plural = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const seconds = (value) =>
  value < 1 ? `${(value * 1000).toFixed(value < 0.01 ? 1 : 0)} ms` : `${value.toFixed(1)} s`;

export function when(time) {
  const date = new Date(time * 1000);
  const clock = date.toLocaleTimeString([], { hourCycle: "h23" });
  const day = date.toLocaleDateString([], { month: "short", day: "numeric" });
  return make("time", { className: "faint", title: date.toLocaleString() }, `${day} ${clock}`);
}

export function definitions(pairs) {
  const rows = pairs.filter(([, meaning]) => meaning);
  return rows.flatMap(([term, meaning]) => [make("dt", {}, term), make("dd", {}, meaning)]);
}

/** A route's JSON. A failure is an error with a sentence, and the `status` if there was one. */
export async function ask(route, patience = PATIENCE) {
  // location.href, unlike a relative address, never holds a password, which fetch refuses.
  const url = new URL(route, location.href);
  const headers = { "X-Requested-With": "leadline" };
  let reply, body;
  try {
    reply = await fetch(url, { cache: "no-store", headers, signal: AbortSignal.timeout(patience) });
    body = await reply.json();
  } catch {
    throw new Error("Leadline doesn't answer.");
  }
  if (reply.ok) return body;
  const message = body.error?.message ?? `Leadline answered with status ${reply.status}.`;
  throw Object.assign(new Error(message), { status: reply.status });
}

/** A fold whose content is made when it first opens. If that fails, the next opening tries again. */
export function fold(className, summary, content) {
  const body = make("div", { className: "unfolded" });
  const details = make("details", { className }, summary, body);
  let made = false;
  details.addEventListener("toggle", async () => {
    if (made || !details.open) return;
    made = true;
    try {
      body.replaceChildren(...(await content()).filter(Boolean));
    } catch (error) {
      made = false;
      body.replaceChildren(make("p", { className: "failed" }, error.message));
    }
  });
  return details;
}

/** A long list, drawn a part at a time. */
export function inParts(items, draw, size) {
  const more = make("button", { type: "button", onclick: extend });
  const list = make("div", {}, more);
  let drawn = 0;
  function extend() {
    more.before(...items.slice(drawn, (drawn += size)).map(draw));
    more.textContent = `Show more (${items.length - drawn} left)`;
    if (drawn >= items.length) more.remove();
  }
  extend();
  return list;
}

/** Rows that haven't changed are left alone, so they stay open, focused and selected. */
export function fill(list, items, draw) {
  const old = new Map([...list.children].map((row) => [row.key, row]));
  const rows = items.map((item) => {
    const key = JSON.stringify(item);
    return old.get(key) ?? Object.assign(draw(item), { key });
  });
  for (const row of [...list.children]) if (!rows.includes(row)) row.remove();
  rows.forEach((row, at) => list.children[at] === row || list.insertBefore(row, list.children[at]));
}
