// The dialog that shows one case: its prompt, each step's reply, and the verdict.

const SIGNS = { passed: "✓", failed: "✕", unscored: "?" };
const dialog = document.getElementById("case");

const outcome = (attempt) => (attempt.status in SIGNS ? attempt.status : "unscored");
const columnName = (column) => column.name + (column.guarded ? " guarded" : "");

function picked(pool, spans) {
  const items = [];
  for (let i = 0; i < spans.length; i += 2) {
    for (let at = spans[i]; at < spans[i + 1]; at++) items.push(pool[at]);
  }
  return items;
}

function messages(run, spans) {
  return picked(run.messages, spans).map(([role, lines]) => [
    role,
    picked(run.lines, lines).join("\n"),
  ]);
}

function folded(title, content) {
  const details = make("details", {}, make("summary", {}, title));
  details.addEventListener("toggle", () => details.append(...content()), { once: true });
  return details;
}

function passage(role, text) {
  const label = make("div", { className: "role" }, role);
  return make("div", { className: "passage" }, label, textBox(text));
}

/** An English sentence whose quotations may run from right to left. */
function sentence(text) {
  const parts = text.split(/("(?:[^"\\]|\\.)*"?)/);
  const isolated = (part, at) => (at % 2 ? make("bdi", { dir: direction(part) }, part) : part);
  return make("p", {}, parts.map(isolated));
}

/** What all cases share starts folded, so that the question and the reply are in view. */
function question(run, row, attempt) {
  const spell = (spans) => messages(run, spans).map((message) => passage(...message));
  const opening = run.openings[attempt.opening];
  return [
    opening.length > 0 && folded("System text, tools and filler", () => spell(opening)),
    ...spell(row.turns),
  ];
}

function reply(run, step) {
  if (step.unanswered) return [make("p", { className: "note" }, "No reply came.")];
  return [
    step.thinking && folded("Thinking", () => [textBox(step.thinking)]),
    step.text ? textBox(step.text, "reply") : make("p", { className: "note" }, "Empty."),
    ...messages(run, step.results ?? []).map(([, text]) => passage("result", text)),
  ];
}

function transcript(run, row, attempt) {
  if (!row.task) return reply(run, attempt.steps[0]);
  const trouble = attempt.status === "failed" ? "it went wrong here" : "it stopped here";
  return attempt.steps.map((step, at) => {
    const wrong = at + 1 === attempt.wrongStep;
    const title = `Step ${at + 1} of ${attempt.steps.length}${wrong ? `: ${trouble}` : ""}`;
    const className = wrong ? `step wrong ${outcome(attempt)}` : "step";
    return make("section", { className }, make("h4", {}, title), reply(run, step));
  });
}

function otherAttempts(run, row, chosen) {
  return row.cells.flatMap((attempts, column) =>
    attempts.map((attempt, sample) => {
      const name = columnName(run.columns[column]);
      const sign = make("span", { className: outcome(attempt) }, SIGNS[outcome(attempt)]);
      const onclick = () => openCase(run, row, attempt);
      const ariaLabel = `${name}, sample ${sample + 1}: ${attempt.kind}`;
      const tabIndex = attempt === chosen ? 0 : -1;
      const properties = { ariaPressed: String(attempt === chosen), ariaLabel, onclick, tabIndex };
      return make("button", properties, sample === 0 && `${name} `, sign);
    }),
  );
}

function openCase(run, row, chosen) {
  const figures = [
    chosen.promptTokens && `${count(chosen.promptTokens)} prompt tokens`,
    chosen.replyTokens && `${count(chosen.replyTokens)} reply tokens`,
    chosen.seconds && `${chosen.seconds} s`,
  ];
  const where = row.task && chosen.wrongStep ? ` at step ${chosen.wrongStep}` : "";
  const lead = { passed: "Passed", failed: "Failed", unscored: "Not scored" }[outcome(chosen)];
  const verdict = chosen.status === "passed" ? lead : `${lead}${where}: ${chosen.kind}`;
  const close = make("button", { className: "close", onclick: () => dialog.close() }, "Close");
  const guard = `As sent to the guard, which kept it within ${count(chosen.limit ?? 0)} tokens.`;
  const content = [
    make("header", {}, make("h2", { id: "case-title", dir: direction(row.id) }, row.id), close),
    make("p", { className: "note" }, [run.label, ...figures].filter(Boolean).join(" · ")),
    make("nav", { ariaLabel: "This case at each depth" }, otherAttempts(run, row, chosen)),
    make("p", { className: "verdict" }, make("b", { className: outcome(chosen) }, verdict)),
    chosen.reason && sentence(chosen.reason),
    make("h3", {}, "Prompt"),
    chosen.limit && make("p", { className: "note" }, guard),
    ...question(run, row, chosen),
    make("h3", {}, row.task ? "Steps" : "Reply"),
    ...transcript(run, row, chosen),
    make("h3", {}, "Expected"),
    textBox(row.expected),
    ...row.facts.map(([fact, at]) => passage(`planted ${Math.round(100 * at)}% of the way in`, fact)),
  ];
  dialog.replaceChildren(make("div", {}, content));
  if (!dialog.open) {
    dialog.showModal();
    history.pushState("case", "");
  }
  dialog.querySelector("[aria-pressed=true]").focus({ preventScroll: true });
}

// An open case is a step in the browser's history, so Back closes it and stays in the report.
history.replaceState(null, "");
addEventListener("popstate", () => {
  if (history.state !== "case") dialog.close();
  else if (!dialog.open && dialog.firstChild) dialog.showModal();
});
dialog.addEventListener("close", () => history.state === "case" && !dialog.open && history.back());

dialog.addEventListener("mousedown", (event) => {
  const box = dialog.getBoundingClientRect();
  const inside = (at, low, high) => low <= at && at <= high;
  if (!inside(event.x, box.left, box.right) || !inside(event.y, box.top, box.bottom)) dialog.close();
});
dialog.addEventListener("keydown", (event) => {
  const side = { ArrowLeft: "previousElementSibling", ArrowRight: "nextElementSibling" }[event.key];
  if (side && !event.altKey && !event.metaKey) {
    dialog.querySelector("[aria-pressed=true]")[side]?.click();
  }
});
