// A text box that offers what fits the letters typed, after the ARIA combobox pattern.

import { afterPause, fill, h, newId } from "./dom.js";

/**
 * `find(text, signal)` gives a list of `{ value, words, note }`, and `onPick(value, offer)` hears the choice.
 * With `keeps`, the box goes on showing the choice. Without, it is emptied for the next one.
 */
export function typeAhead({ find, onPick, placeholder, value = "", keeps = false }) {
  const list = h("ul.offers", { id: newId(), role: "listbox", "aria-label": "Suggestions", hidden: true });
  const said = h("p.offers.hint", { role: "status", hidden: true });
  const input = h("input", {
    type: "text",
    role: "combobox",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    "aria-autocomplete": "list",
    "aria-controls": list.id,
    "aria-expanded": false,
    placeholder,
    value,
  });
  let offers = [];
  let active = 0;
  let offeredFor = null;
  let asking;

  function show(found, message = "") {
    offers = found;
    const option = (offer) =>
      h(
        "li",
        { id: newId(), role: "option", onclick: () => pick(offer) },
        h("span", offer.words),
        h("small", offer.note),
      );
    fill(list, found.map(option)).hidden = !found.length;
    fill(said, message).hidden = !message;
    input.setAttribute("aria-expanded", found.length > 0);
    point(0);
  }

  function point(index) {
    active = index;
    [...list.children].forEach((option, at) => option.setAttribute("aria-selected", at === index));
    input.setAttribute("aria-activedescendant", list.children[index]?.id ?? "");
    list.children[index]?.scrollIntoView({ block: "nearest" });
  }

  function close() {
    asking?.abort();
    offeredFor = null;
    show([]);
  }

  async function ask() {
    const text = input.value;
    if (document.activeElement !== input || text === offeredFor) return;
    asking?.abort();
    const { signal } = (asking = new AbortController());
    try {
      const found = await find(text, signal);
      if (signal.aborted) return;
      show(found, found.length ? "" : "Nothing here has that name. Try fewer letters.");
      offeredFor = text;
    } catch (error) {
      if (!signal.aborted) show([], error.message);
    }
  }

  function pick(offer) {
    input.value = value = keeps ? offer.value : "";
    isTyping = false;
    close();
    onPick(offer.value, offer);
  }

  let isTyping = false;
  const askSoon = afterPause(() => isTyping && ask());
  input.addEventListener("input", () => {
    isTyping = true;
    askSoon();
  });
  input.addEventListener("click", ask);
  // A box that keeps its choice must not show one thing while the answer is for another.
  input.addEventListener("blur", () => (keeps && input.value !== value ? pick({ value: input.value }) : close()));
  input.addEventListener("keydown", async (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") close();
    if (!step && event.key !== "Enter") return;
    event.preventDefault();
    if (step) return offers.length ? point((active + step + offers.length) % offers.length) : ask();
    // A quick typist presses Enter before the offers have caught up with the letters.
    isTyping = false;
    if (input.value) await ask();
    if (offeredFor === input.value && offers[active]) pick(offers[active]);
  });
  // A click on an offer must not take the focus, which would close the list first.
  list.addEventListener("mousedown", (event) => event.preventDefault());
  return h("div.type-ahead", input, list, said);
}
