// The other ways to start a search. Like the case form, each gives its `element`, its part of the `address`, its `query`
// (null until there is one), a `name` for what is searched with, and a `prompt` for while there is nothing to search with.

import { field, folded, removeButton, textBox } from "./controls.js";
import { fill, h } from "./dom.js";
import { typeAhead } from "./type-ahead.js";

export const keyField = (collection, label, value, onPick) =>
  field(
    label,
    typeAhead({ find: collection.offerKeys, onPick, value: value ?? "", keeps: true, placeholder: "Type its name" }),
  );

/** A field that gathers keys into the set `keys`. */
function keysField(collection, label, keys, onChange) {
  const list = h("ul");
  const entry = (key) =>
    h(
      "li.headline",
      key,
      removeButton(key, () => changed(keys.delete(key))),
    );
  function changed() {
    fill(list, [...keys].map(entry));
    finder.firstChild.focus();
    onChange();
  }
  const finder = typeAhead({
    find: collection.offerKeys,
    onPick: (key) => changed(keys.add(key)),
    placeholder: "Type a name",
  });
  return h("div", field(label, finder), fill(list, [...keys].map(entry)));
}

/** With further examples, its query is a recommendation's. */
export function storedForm(collection, params, onChange) {
  let key = params.get("key");
  const [like, unlike] = ["like", "unlike"].map((name) => new Set(params.getAll(name)));
  const hasMore = () => like.size + unlike.size > 0;
  const onPick = (picked) => {
    key = picked;
    onChange();
  };
  const more = h(
    "div.stack",
    keysField(collection, "Or like", like, onChange),
    keysField(collection, "But not like", unlike, onChange),
  );
  return {
    element: h(
      "div.stack.close",
      keyField(collection, "Find those like", key, onPick),
      folded("More examples", hasMore(), more),
    ),
    name: () => key,
    address: () => ({ key, like: [...like], unlike: [...unlike] }),
    query: () => key && (hasMore() ? { like: [key, ...like], unlike: [...unlike] } : { key }),
    prompt: ["Choose an object", "Type a few letters of its name, or press the down arrow for a list."],
  };
}

/** For a query that is one line of text, which the API takes as `option`. */
const textForm = (option, label, name, hint) => (collection, params, onChange) => {
  let text = params.get(option);
  const box = textBox(text, (typed) => {
    text = typed.trim();
    onChange();
  });
  return {
    element: field(label, box, hint),
    name: () => name,
    address: () => ({ [option]: text }),
    query: () => (text ? { [option]: text } : null),
    prompt: ["Say what to search with", "Type or paste it in the box, and press Enter."],
  };
};

export const smilesForm = textForm("smiles", "SMILES", "this molecule", "Such as CC(=O)Oc1ccccc1C(=O)O for aspirin.");

export const hexForm = textForm(
  "hex",
  "Hash or fingerprint",
  "this one",
  "In hex, written like those that were loaded.",
);
