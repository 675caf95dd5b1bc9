// Conditions that narrow which objects count. Each is a field, a sign and a value, and in an address that list as JSON.

import { button, removeButton, select, textBox } from "./controls.js";
import { h } from "./dom.js";
import { typeAhead } from "./type-ahead.js";

const SIGNS = [
  ["=", "is"],
  ["!=", "is not"],
  [">=", "is at least"],
  ["<=", "is at most"],
  [">", "is above"],
  ["<", "is below"],
];

export function conditionsIn(params) {
  try {
    return params.getAll("where").map((text) => JSON.parse(text).map(String));
  } catch {
    throw Object.assign(new Error("A filter in this link cannot be read. It may have been cut short."), {
      status: 400,
    });
  }
}

export const inAddress = (conditions) => conditions.map((condition) => JSON.stringify(condition));

/** `onChange` hears the conditions that are filled in. */
export function filters(collection, conditions, onChange) {
  const rows = new Set();
  const list = h("div.stack");
  const changed = () => onChange([...rows].filter(([name, , value]) => name && value).map((row) => [...row]));

  async function offerFields(text, signal) {
    const fields = collection.fields.filter((name) => name.toLowerCase().includes(text.toLowerCase()));
    return [
      ...fields.map((name) => ({ value: name, words: name })),
      ...(await collection.offerAttributes(text, signal)),
    ];
  }

  function add(row) {
    const set = (at) => (value) => {
      row[at] = value.trim();
      changed();
    };
    const value = textBox(row[2], set(2), { "aria-label": "Value", placeholder: "value" });
    const onPick = (name, { attribute }) => {
      if (attribute && !row[2])
        value.value = row[2] = attribute.kind === "asymmetric" ? "yes" : (attribute.present_label ?? "yes");
      set(0)(name);
    };
    const name = typeAhead({
      find: offerFields,
      onPick,
      value: row[0],
      keeps: true,
      placeholder: "Field or attribute",
    });
    name.firstChild.setAttribute("aria-label", "Field or attribute");
    const drop = () => {
      rows.delete(row);
      element.remove();
      adder.focus();
      changed();
    };
    const sign = select(SIGNS, row[1], set(1), { "aria-label": "Comparison" });
    const element = h("div.condition", h("div", name, sign, value), removeButton("this filter", drop));
    rows.add(row);
    list.append(element);
    return name.firstChild;
  }

  const adder = button("Add a filter", () => add(["", "=", ""]).focus(), ".quiet");
  conditions.forEach((condition) => add([...condition]));
  return h("div.filters.stack.close", list, adder);
}
