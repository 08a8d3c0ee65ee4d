// Under --record: the text that the client sent, beside the text that the model got.

import { ask, fold, inParts, plural } from "./basics.js";
import { make, textBox } from "./dom.js";

const MESSAGES = 20;
const PATIENCE = 60_000; // Milliseconds. A recording is searched for, and may be large.

function message([label, text]) {
  return make("div", {}, make("div", { className: "hint" }, label), textBox(text));
}

function side(title, messages) {
  const nothing = make("p", { className: "hint" }, "Nothing here.");
  const content = messages.length ? inParts(messages, message, MESSAGES) : nothing;
  return make("div", { className: "side" }, make("h5", {}, title), content);
}

function stretch({ same, sent, got }) {
  if (!same) {
    return make("div", { className: "sides" }, side("The client sent", sent), side("The model got", got));
  }
  const summary = make("summary", {}, `${plural(sent.length, "message")} that the model got as sent`);
  return fold("same", summary, () => [inParts(sent, message, MESSAGES)]);
}

export function recordedText(id) {
  const summary = make("summary", {}, "The text that the client sent, beside what the model got");
  return fold("recorded", summary, async () => {
    const { stretches, reply } = await ask(`requests/${encodeURIComponent(id)}/text`, PATIENCE);
    return [inParts(stretches, stretch, MESSAGES), reply && message(["The reply", reply])];
  });
}
