// What stands in for an answer that is empty, slow or failed.

import { inPageWords } from "../option-words.js";
import { button } from "./controls.js";
import { fill, h } from "./dom.js";

const SLOW_AFTER = 600;
const VERY_SLOW_AFTER = 5000;

export const empty = (title, advice, ...actions) => h("div.empty", h("h2", title), h("p", advice), actions);

export const notices = (texts) =>
  texts?.length
    ? h(
        "div.notice",
        texts.map((text) => h("p", inPageWords(text))),
      )
    : null;

/** The server's own message names the cause. Trying again is offered only where it may help. */
export function failed(error, retry, ...more) {
  const mayPass = !(error.status >= 400 && error.status < 500) || error.status === 429;
  const actions = [retry && mayPass && button("Try again", retry), ...more].filter(Boolean);
  return h(
    "div.notice.failed",
    { role: "alert" },
    h("h2", error.title ?? "That did not work"),
    h("p", inPageWords(error.message)),
    actions.length > 0 && h("div.row", actions),
  );
}

/**
 * A place for an answer. `show(doing, work)` runs `work(signal, tell)` and shows what it gives. `tell(words, share)`
 * says how far it has come. The work is cancelled, on the server too, by newer work, by the Stop button, or when
 * `leaving` tells that the user has left the screen.
 */
export function answerPlace(leaving, explain = failed) {
  const said = h("span", { role: "status" });
  const bar = h("progress", { "aria-label": "Progress" });
  const stop = button("Stop", () => current.stop());
  const waiting = h("div.waiting.stack.close", { hidden: true }, h("div.row.apart", said, stop), bar);
  const answer = h("div.answer.stack");
  const element = h("div.place.stack", waiting, answer);
  let current;

  async function show(doing, work) {
    current?.abort();
    current = new AbortController();
    const signal = AbortSignal.any([leaving, current.signal]);
    const again = () => show(doing, work);
    current.stop = () => show(doing, () => empty("Stopped", "It was not finished.", button("Start again", again)));
    let slow = `${doing} is taking a while. The server is still working on it.`;
    const tell = (words, share) => {
      if (signal.aborted) return;
      fill(said, (slow = words));
      if (share == null) bar.removeAttribute("value");
      else bar.value = share;
    };
    const timers = [
      setTimeout(() => signal.aborted || (waiting.hidden = false), SLOW_AFTER),
      setTimeout(() => signal.aborted || fill(said, slow), VERY_SLOW_AFTER),
    ];
    fill(said, `${doing}…`);
    bar.removeAttribute("value");
    element.setAttribute("aria-busy", true);
    let shown;
    try {
      shown = await work(signal, tell);
    } catch (error) {
      shown = signal.aborted ? null : explain(error, again);
    }
    timers.forEach(clearTimeout);
    if (signal.aborted) return;
    // Whoever pressed a button in the old answer goes on by keyboard from the new one.
    const heldFocus = element.contains(document.activeElement);
    waiting.hidden = true;
    fill(answer, shown);
    element.setAttribute("aria-busy", false);
    if (heldFocus && !answer.contains(document.activeElement)) focusOn(answer);
  }

  return { element, show };
}

export function focusOn(element) {
  element.tabIndex = -1;
  element.focus({ preventScroll: true });
}
