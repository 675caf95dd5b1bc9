// The list of collections.

import { link } from "../address.js";
import { get } from "../api.js";
import { h } from "../parts/dom.js";
import { dropZone } from "../parts/drop.js";
import { empty } from "../parts/states.js";
import { counted } from "../parts/words.js";

export async function homeScreen({ about, leaving }) {
  const { collections } = await get("collections", {}, leaving);
  const card = ({ name, objects, attributes }) =>
    h(
      "a.card",
      { href: link("search", { collection: name }) },
      h("h2", name),
      h("p", counted(objects, "object")),
      h("small", counted(attributes, "attribute")),
    );
  const advice = about.read_only
    ? "This link can only read. Ask the person who sent it to load a file."
    : "Load a table of cases. Then describe a new case, and see which ones it is most like, and why.";
  return [
    h("h1", "Collections"),
    collections.length ? h("div.cards", collections.map(card)) : empty("Nothing has been loaded yet", advice),
    !about.read_only && dropZone(),
  ];
}
