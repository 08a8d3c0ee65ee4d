// The tabs and the grid of cases. The page joins this to dom.js and case.js.

const ROWS = 150; // The grid grows by this many rows at a time,
const MARKS = 1000; // or by fewer if they hold more than this many marks.

function score(attempts) {
  const scored = attempts.filter((attempt) => outcome(attempt) !== "unscored");
  return scored.filter((attempt) => attempt.status === "passed").length / scored.length;
}

async function unpack(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

// The grid

function gridRow(run, row) {
  const cells = row.cells.map((attempts, column) => {
    const marks = attempts.map((attempt) => {
      const title = `${columnName(run.columns[column])}: ${attempt.kind}`;
      const className = `mark ${outcome(attempt)}`;
      const onclick = () => openCase(run, row, attempt);
      const properties = { className, title, ariaLabel: `${row.id}, ${title}`, onclick };
      return make("button", { ...properties, tabIndex: -1 }, SIGNS[outcome(attempt)]);
    });
    const style = `--across: ${Math.min(marks.length, 5) || 1}`;
    return make("td", {}, make("span", { className: "samples", style }, marks));
  });
  const name = [
    make("bdi", { dir: direction(row.id) }, row.id),
    make("small", { dir: direction(row.prompt) }, row.prompt),
  ];
  return make("tr", {}, make("th", { scope: "row" }, name), cells);
}

/** The grid is one tab stop, and the arrow keys move inside it. */
function steer(body) {
  const marksOf = (row) => [...(row?.querySelectorAll(".mark") ?? [])];
  body.addEventListener("focusin", ({ target }) => {
    body.querySelector("[tabindex='0']")?.setAttribute("tabindex", -1);
    target.tabIndex = 0;
  });
  body.addEventListener("keydown", (event) => {
    const moves = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
    if (!(event.key in moves) || event.altKey || event.metaKey) return;
    const [down, across] = moves[event.key];
    const row = event.target.closest("tr");
    const marks = marksOf(body.rows[row.sectionRowIndex + down]);
    marks[Math.min(marksOf(row).indexOf(event.target) + across, marks.length - 1)]?.focus();
    event.preventDefault();
  });
}

/** All that a search looks through: the id, the question, and every step of every attempt. */
function wordsOf(run, row) {
  const texts = (spans) => messages(run, spans ?? []).map(([, text]) => text);
  const steps = row.cells.flat().flatMap((attempt) => attempt.steps);
  const said = steps.flatMap((step) => [step.thinking, step.text, ...texts(step.results)]);
  return (row.words ??= [row.id, ...texts(row.turns), ...said].join("\n").toLowerCase());
}

function filters(run) {
  const kinds = run.cases.flatMap((row) => row.cells.flat().map((attempt) => attempt.kind));
  const has = (test) => (row) => row.cells.some((attempts) => attempts.some(test));
  return new Map([
    [run.columns[1] ? "All cases, lost ones first" : "All cases", () => true],
    ...(run.columns[1] ? [["Lost with depth", (row) => row.lost > 0]] : []),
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
    rows = run.cases.filter(tests.get(filter.value));
    if (words) rows = rows.filter((row) => wordsOf(run, row).includes(words));
    total.value = `${count(rows.length)} of ${count(run.cases.length)}`;
    body.replaceChildren();
    scroll.scrollTop = 0;
    extend();
    body.querySelector(".mark")?.setAttribute("tabindex", 0);
  }

  steer(body);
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
