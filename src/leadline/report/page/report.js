// The tabs, the grid of cases and the case dialog. Text only ever enters the page as text nodes.
"use strict";

const ROWS = 150; // The grid grows by this many rows at a time,
const MARKS = 1000; // or by fewer if they hold more than this many marks.
const LONG = 5000; // A text with more characters is laid out in blocks.
const SIGNS = { passed: "✓", failed: "✕", unscored: "?" };
const dialog = document.getElementById("case");

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

const count = (number) => number.toLocaleString("en");
const outcome = (attempt) => (attempt.status in SIGNS ? attempt.status : "unscored");
const columnName = (column) => column.name + (column.guarded ? " guarded" : "");

function score(attempts) {
  const scored = attempts.filter((attempt) => outcome(attempt) !== "unscored");
  return scored.filter((attempt) => attempt.status === "passed").length / scored.length;
}

function picked(pool, spans) {
  const items = [];
  for (let i = 0; i < spans.length; i += 2) {
    for (let at = spans[i]; at < spans[i + 1]; at++) items.push(pool[at]);
  }
  return items;
}

async function unpack(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

// The dialog

function folded(title, content) {
  const details = make("details", {}, make("summary", {}, title));
  details.addEventListener("toggle", () => details.append(...content()), { once: true });
  return details;
}

/** In blocks, so that the browser lays out only the part of a long filler that is in view. */
function longText(lines) {
  const blocks = [];
  for (let i = 0; i < lines.length; i += 40) {
    blocks.push(make("div", {}, lines.slice(i, i + 40).join("\n")));
  }
  return make("pre", { tabIndex: 0 }, blocks);
}

function passage(role, text) {
  const body = text.length > LONG ? longText(text.split("\n")) : make("pre", {}, text);
  return make("div", { className: "passage" }, make("div", { className: "role" }, role), body);
}

function messages(run, spans) {
  return picked(run.messages, spans).map(([role, lines]) => [
    role,
    picked(run.lines, lines).join("\n"),
  ]);
}

/** What all cases share starts folded, so that the question and the reply are in view. */
function prompt(run, attempt) {
  const spell = (spans) => messages(run, spans).map((message) => passage(...message));
  const opening = run.openings[attempt.opening];
  return [
    opening.length > 0 && folded("System text, tools and filler", () => spell(opening)),
    ...spell(attempt.turns),
  ];
}

function reply(attempt) {
  return [
    attempt.thinking && folded("Thinking", () => [make("pre", {}, attempt.thinking)]),
    attempt.text
      ? make("pre", { className: "reply" }, attempt.text)
      : make("p", { className: "note" }, "Empty."),
  ];
}

function openCase(run, row, chosen) {
  const others = row.cells.flatMap((attempts, column) =>
    attempts.map((attempt, sample) => {
      const name = columnName(run.columns[column]);
      const sign = make("span", { className: outcome(attempt) }, SIGNS[outcome(attempt)]);
      const onclick = () => openCase(run, row, attempt);
      const ariaLabel = `${name}, sample ${sample + 1}: ${attempt.kind}`;
      const properties = { ariaPressed: String(attempt === chosen), ariaLabel, onclick };
      return make("button", properties, sample === 0 && `${name} `, sign);
    }),
  );
  const figures = [
    chosen.promptTokens && `${count(chosen.promptTokens)} prompt tokens`,
    chosen.replyTokens && `${count(chosen.replyTokens)} reply tokens`,
    chosen.seconds && `${chosen.seconds} s`,
  ];
  const lead = { passed: "Passed", failed: "Failed: ", unscored: "Not scored: " }[outcome(chosen)];
  const verdict = chosen.status === "passed" ? lead : lead + chosen.kind;
  const close = make("button", { className: "close", onclick: () => dialog.close() }, "Close");
  const guard = `As sent to the guard, which kept it within ${count(chosen.limit ?? 0)} tokens.`;
  const content = [
    make("header", {}, make("h2", { id: "case-title" }, row.id), close),
    make("p", { className: "note" }, [run.label, ...figures].filter(Boolean).join(" · ")),
    make("nav", { ariaLabel: "This case at each depth" }, others),
    make("p", { className: "verdict" }, make("b", { className: outcome(chosen) }, verdict)),
    chosen.reason && make("p", {}, chosen.reason),
    make("h3", {}, "Prompt"),
    chosen.limit && make("p", { className: "note" }, guard),
    ...prompt(run, chosen),
    make("h3", {}, "Reply"),
    ...reply(chosen),
    make("h3", {}, "Expected"),
    make("pre", {}, row.expected),
    ...row.facts.map(([fact, at]) => passage(`planted ${Math.round(100 * at)}% of the way in`, fact)),
  ];
  dialog.replaceChildren(make("div", {}, content));
  if (!dialog.open) dialog.showModal();
  dialog.querySelector("[aria-pressed=true]").focus({ preventScroll: true });
}

dialog.addEventListener("mousedown", (event) => {
  const box = dialog.getBoundingClientRect();
  const inside = (at, low, high) => low <= at && at <= high;
  if (!inside(event.x, box.left, box.right) || !inside(event.y, box.top, box.bottom)) dialog.close();
});
dialog.addEventListener("keydown", (event) => {
  const side = { ArrowLeft: "previousElementSibling", ArrowRight: "nextElementSibling" }[event.key];
  if (side) dialog.querySelector("[aria-pressed=true]")[side]?.click();
});

// The grid

function gridRow(run, row) {
  const cells = row.cells.map((attempts, column) => {
    const marks = attempts.map((attempt) => {
      const title = `${columnName(run.columns[column])}: ${attempt.kind}`;
      const className = `mark ${outcome(attempt)}`;
      const onclick = () => openCase(run, row, attempt);
      const properties = { className, title, ariaLabel: `${row.id}, ${title}`, onclick };
      return make("button", properties, SIGNS[outcome(attempt)]);
    });
    const style = `--across: ${Math.min(marks.length, 5) || 1}`;
    return make("td", {}, make("span", { className: "samples", style }, marks));
  });
  const name = make("div", { title: row.id }, row.id, make("small", {}, row.prompt));
  return make("tr", {}, make("th", { scope: "row" }, name), cells);
}

function filters(run) {
  const kinds = run.cases.flatMap((row) => row.cells.flat().map((attempt) => attempt.kind));
  const has = (test) => (row) => row.cells.some((attempts) => attempts.some(test));
  return new Map([
    ["All cases, lost ones first", () => true],
    ["Lost with depth", (row) => row.lost > 0],
    ["Any failure", has((attempt) => attempt.status === "failed")],
    ...[...new Set(kinds)]
      .filter((kind) => kind !== "ok")
      .sort()
      .map((kind) => [kind, has((attempt) => attempt.kind === kind)]),
  ]);
}

function showGrid(section, run) {
  for (const row of run.cases) {
    const scores = row.cells.filter((_, column) => !run.columns[column].guarded).map(score);
    row.lost = scores.filter((value) => value < scores[0]).length;
    const replies = row.cells.flat().map((attempt) => attempt.text);
    row.words = [row.id, row.prompt, ...replies].join("\n").toLowerCase();
  }
  run.cases.sort((one, other) => other.lost - one.lost);

  const tests = filters(run);
  const hint = "Search ids, questions and replies";
  const search = make("input", { type: "search", placeholder: hint, ariaLabel: hint });
  const options = [...tests.keys()].map((name) => new Option(name));
  const filter = make("select", { ariaLabel: "Which cases" }, options);
  const total = make("output", {});
  const heads = run.columns.map((column) =>
    make("th", { scope: "col" }, column.name, column.guarded && make("small", {}, "guarded")),
  );
  const body = make("tbody", {});
  const head = make("thead", {}, make("tr", {}, make("th", { scope: "col" }, "Case"), heads));
  const more = make("button", { className: "more", onclick: extend }, "Show more");
  const scroll = make("div", { className: "scroll" }, make("table", {}, head, body), more);
  const batch = Math.min(ROWS, Math.ceil(MARKS / run.cases[0].cells.flat().length));
  let rows = [];

  function extend() {
    const next = rows.slice(body.rows.length, body.rows.length + batch);
    body.append(...next.map((row) => gridRow(run, row)));
    more.hidden = body.rows.length === rows.length;
  }

  function refill() {
    const words = search.value.trim().toLowerCase();
    rows = run.cases.filter(tests.get(filter.value)).filter((row) => row.words.includes(words));
    total.value = `${count(rows.length)} of ${count(run.cases.length)}`;
    body.replaceChildren();
    scroll.scrollTop = 0;
    extend();
  }

  search.oninput = filter.onchange = refill;
  section.append(make("div", { className: "controls" }, search, filter, total), scroll);
  refill();
}

// The tabs. A run's cases are unpacked when it is first shown.

async function load(article) {
  const packed = article.querySelector("script");
  if (!packed) return;
  const section = packed.parentElement;
  packed.remove();
  showGrid(section, await unpack(packed.textContent));
}

function choose(tabs, chosen) {
  for (const tab of tabs) {
    const article = document.getElementById(tab.getAttribute("aria-controls"));
    tab.ariaPressed = String(tab === chosen);
    article.classList.toggle("chosen", tab === chosen);
    if (tab === chosen) load(article);
  }
}

for (const suite of document.querySelectorAll(".suite")) {
  const tabs = [...suite.querySelectorAll(".tabs button")];
  for (const tab of tabs) tab.onclick = () => choose(tabs, tab);
  if (tabs.length) choose(tabs, suite.querySelector(".tabs [aria-pressed=true]"));
  else load(suite.querySelector(".run"));
}
