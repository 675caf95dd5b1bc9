// What the matches have and the query does not: the next question to ask, or test to run.

import { button, folded } from "./controls.js";
import { h } from "./dom.js";
import { answerPlace } from "./states.js";
import { counted, number } from "./words.js";

const ASKED_FOR = 40;
const SHOWN = 8;

/** It is worked out only once it is opened. If `form` is a described case, each can be marked there at a click. */
export function suggestions(collection, body, form, { isOpen, onToggle, leaving }) {
  const place = answerPlace(leaving);

  function line({ attribute, votes, voters }) {
    const title = collection.title(attribute);
    const marker = ([state, words]) => {
      const made = button(words, () => form.mark(attribute, state));
      made.setAttribute("aria-label", `${words}: ${title}`);
      return made;
    };
    return h(
      "li.headline",
      h("span", title, " ", h("small", `· in ${number(votes)} of ${counted(voters, "match", "matches")}`)),
      form.mark &&
        h(
          "div.row",
          [
            ["present", "Yes"],
            ["absent", "No"],
          ].map(marker),
        ),
    );
  }

  async function answer(signal) {
    const found = (await collection.post("suggest", { ...body, n: ASKED_FOR }, signal)).suggestions;
    const open = found
      .filter(({ attribute }) => !form.isRuledOut?.(attribute) && !collection.binOf(attribute))
      .slice(0, SHOWN);
    await collection.learnTitles(
      open.map(({ attribute }) => attribute),
      signal,
    );
    if (!open.length) return h("p.hint", "The matches have nothing further to ask about.");
    return [
      h("p.hint", `The matches have these, and they are not recorded as present in ${form.name()}.`),
      h("ol.stack.close", open.map(line)),
    ];
  }

  const element = folded("What to check next", isOpen, place.element);
  element.addEventListener("toggle", () => {
    if (element.open) place.show("Looking", answer);
    onToggle(element.open);
  });
  return element;
}
