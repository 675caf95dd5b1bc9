// Looking through a collection's objects, and at one of them.

import { go } from "../address.js";
import { collectionPath, remove, segment } from "../api.js";
import { button, searchBox } from "../parts/controls.js";
import { attributeChips, facts, listingOf, metadataLine, objectLink, pager } from "../parts/display.js";
import { h } from "../parts/dom.js";
import { answerPlace, empty } from "../parts/states.js";
import { takeAway } from "../parts/take-away.js";
import { counted, number, valueText } from "../parts/words.js";

const PAGE = 25;
const CHIPS_OF_ONE = 60;

export function objectsScreen({ collection, params, about, leaving }) {
  // `after` holds the last key of every earlier page, so that there is a way back.
  let asked = { text: params.get("text"), having: params.get("having"), after: params.getAll("after") };
  const place = answerPlace(leaving);

  async function answer(signal) {
    const { text, having, after } = asked;
    const query = { [collection.keyTest]: text || null, require: having, after: after.at(-1), limit: PAGE };
    const { objects, next } = await collection.get("objects", query, signal);
    if (!objects.length) {
      return collection.objects
        ? empty("No object fits", "Check the spelling, or try fewer letters.")
        : empty("This collection is empty", "It has no objects yet.");
    }
    await collection.learnTitles(
      objects.flatMap(({ present, unknown }) => [...present, ...unknown]),
      signal,
    );
    const shown = (terms, tone) =>
      collection.is_positional
        ? terms.length > 0 && counted(terms.length, "bit")
        : attributeChips(collection, terms, tone);
    const columns = [
      ["Name", ({ key }) => objectLink(collection, key)],
      ["Has", ({ present }) => shown(present, "yes")],
      ["Not known", ({ unknown }) => shown(unknown, "unknown")],
      ["Other fields", ({ metadata }) => metadataLine(metadata)],
    ];
    const page = (cursors) => collection.link("objects", { ...asked, after: cursors });
    const first = after.length * PAGE + 1;
    const range = `${number(first)} to ${number(first + objects.length - 1)}${text || having ? "" : ` of ${number(collection.objects)}`}`;
    return [
      listingOf(objects, columns),
      pager(after.length > 0 && page(after.slice(0, -1)), range, next != null && page([...after, next])),
    ];
  }

  function onType(text) {
    asked = { ...asked, text, after: [] };
    collection.remember("objects", asked);
    place.show("Looking", answer);
  }

  place.show("Looking", answer);
  const everything = ["Download the whole collection", collection.path("export"), { query: { format: "csv" } }];
  return [
    h(
      "div.narrow",
      searchBox(collection.keyTest === "prefix" ? "Name starts with" : "Name contains", asked.text, onType),
    ),
    asked.having &&
      h(
        "p",
        "Only those that have ",
        h("b", collection.title(asked.having)),
        ". ",
        h("a", { href: collection.link("objects") }, "Show all"),
      ),
    place.element,
    takeAway(leaving, [everything]),
    !about.read_only && upkeep(collection, leaving),
  ];
}

function upkeep(collection, leaving) {
  const place = answerPlace(leaving);
  const onDelete = () => {
    if (
      !confirm(`Delete "${collection.name}" and its ${counted(collection.objects, "object")}? This cannot be undone.`)
    )
      return;
    place.show("Deleting", async (signal) => {
      await remove(collectionPath(collection.name), signal);
      go("");
    });
  };
  const add = h("a.button", { href: collection.link("load") }, "Add a file to this collection");
  return [h("hr"), h("div.row.apart", add, button("Delete this collection", onDelete, ".grave")), place.element];
}

export async function objectScreen({ collection, params, leaving }) {
  const { key, present, unknown, metadata } = await collection.get(
    `objects/${segment(params.get("key"))}`,
    {},
    leaving,
  );
  await collection.learnTitles([...present, ...unknown], leaving);
  const unbinned = (terms) => terms.filter((term) => !collection.binOf(term));
  const values = collection.bins
    .filter(({ field }) => metadata[field] != null)
    .map(({ field }) => `${field}=${metadata[field]}`);
  const asCase = { present: [...values, ...unbinned(present)], unknown: unbinned(unknown) };
  const action = (words, screen, more, kind = "") =>
    h(`a.button${kind}`, { href: collection.link(screen, more) }, words);
  return h(
    "section.card.stack.narrow",
    h("h2", key),
    facts([
      ["Has", attributeChips(collection, present, "yes", CHIPS_OF_ONE) ?? "nothing"],
      ["Not known", attributeChips(collection, unknown, "unknown", CHIPS_OF_ONE)],
      ...Object.entries(metadata).map(([name, value]) => [name, valueText(value)]),
    ]),
    h(
      "div.row",
      action("Find its matches", "search", { from: "object", key }, ".main"),
      action("Compare with another", "compare", { a: key }),
      !collection.is_positional && action("Start a new case from it", "search", asCase),
    ),
  );
}
