// Labelled controls, all built on the browser's own, which bring their keyboard handling with them.

import { afterPause, h, newId } from "./dom.js";

export function field(label, control, hint) {
  const input = control.matches("input, select") ? control : control.querySelector("input, select");
  input.id ||= newId();
  const note = hint && h("p.hint", { id: newId() }, hint);
  if (note) input.setAttribute("aria-describedby", note.id);
  return h("div.field", h("label", { for: input.id }, label), control, note);
}

/** `options` are pairs of a value and its words. */
export function select(options, chosen, onChange, attributes = {}) {
  const entries = options.map(([value, words]) => h("option", { value, selected: value === chosen }, words));
  return h("select", { ...attributes, onchange: (event) => onChange(event.target.value) }, entries);
}

/** Radio buttons that look like one bar. Choosing the one that is already chosen counts too, as it confirms a default. */
export function choices(label, options, chosen, onChange) {
  const name = newId();
  const buttons = options.map(([value, words, tone]) =>
    h(
      "label",
      { "data-tone": tone },
      h("input", { type: "radio", name, checked: value === chosen, onclick: () => onChange(value) }),
      h("span", words),
    ),
  );
  return h("div.choices", { role: "radiogroup", "aria-label": label }, buttons);
}

export const button = (words, onclick, kind = "") => h(`button${kind}`, { type: "button", onclick }, words);

export const removeButton = (what, onclick) =>
  h("button.remove", { type: "button", "aria-label": `Remove ${what}`, onclick }, "×");

/** A part that is folded away until it is wanted. */
export const folded = (title, open, ...children) => h("details", { open }, h("summary", title), children);

/** A box for text. `onChange` hears it after Enter, or when the box is left. */
export const textBox = (value, onChange, attributes = {}) =>
  h("input", {
    type: "text",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    value,
    onchange: (event) => onChange(event.target.value),
    ...attributes,
  });

/** A box that narrows a list as the user types. */
export function searchBox(label, value, onChange) {
  const oninput = afterPause(() => onChange(box.value));
  const box = h("input", { type: "search", autocapitalize: "off", spellcheck: "false", value, oninput });
  return field(label, box);
}
