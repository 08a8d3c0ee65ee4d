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

/** A document that was read in parts took several calls, whose prompts are not recorded. */
export function recordedText(id, severalCalls) {
  const title = `The text that the client sent${severalCalls ? "" : ", beside what the model got"}`;
  return fold("recorded", make("summary", {}, title), async () => {
    const { stretches, reply } = await ask(`requests/${encodeURIComponent(id)}/text`, PATIENCE);
    const prompt = severalCalls
      ? inParts(stretches.flatMap((each) => each.sent), message, MESSAGES)
      : inParts(stretches, stretch, MESSAGES);
    return [prompt, reply && message(["The reply", reply])];
  });
}
