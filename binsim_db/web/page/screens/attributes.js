// Looking through a collection's attributes, and at what occurs with one of them.

import { labelsOf } from "../collection.js";
import { field, searchBox, select } from "../parts/controls.js";
import { listing, listingOf, pager, score } from "../parts/display.js";
import { h } from "../parts/dom.js";
import { answerPlace, empty } from "../parts/states.js";
import { tableFiles, takeAway } from "../parts/take-away.js";
import { number } from "../parts/words.js";

const PAGE = 50;
const RELATED = 20;
const ORDERS = [
  ["frequency", "Commonest first"],
  ["position", "As they were loaded"],
];

const attributeLink = (collection, term, words = collection.title(term)) =>
  h("a", { href: collection.link("attribute", { name: term }) }, words);

export function attributesScreen({ collection, params, leaving }) {
  const asked = {
    containing: params.get("containing") ?? "",
    order: params.get("order") ?? (collection.attributes > PAGE ? "frequency" : "position"),
    offset: Number(params.get("offset")),
  };
  const place = answerPlace(leaving);
  const set = (name) => (value) => {
    Object.assign(asked, { [name]: value, offset: 0 });
    collection.remember("attributes", asked);
    place.show("Counting", answer);
  };

  const labels = (attribute) => (attribute.kind === "symmetric" ? labelsOf(attribute) : []);
  function named(attribute) {
    const { name, title } = attribute;
    const term = [name, ...labels(attribute).slice(0, 1)].join("=");
    return [attributeLink(collection, term, collection.title(name)), title && [" ", h("small", name)]];
  }
  const columns = [
    ["Attribute", named],
    ["Either/or", (each) => labels(each).join(" or ")],
    ["Objects with it", (each) => number(each.present) + (labels(each).length ? ` (${labels(each)[0]})` : "")],
    ["Share", ({ frequency }) => score(frequency)],
    ["Not known", ({ unknown }) => unknown > 0 && number(unknown)],
    ["Weight", ({ weight }) => collection.is_weighted && String(Number(weight.toPrecision(3)))],
  ];

  async function answer(signal) {
    const { attributes, total } = await collection.listAttributes({ ...asked, limit: PAGE }, signal);
    if (!attributes.length) return empty("No attribute fits", "Check the spelling, or try fewer letters.");
    const end = asked.offset + attributes.length;
    const page = (offset) => collection.link("attributes", { ...asked, offset });
    return [
      listingOf(attributes, columns),
      pager(
        asked.offset > 0 && page(Math.max(0, asked.offset - PAGE)),
        `${number(asked.offset + 1)} to ${number(end)} of ${number(total)}`,
        end < total && page(end),
      ),
      takeAway(leaving, tableFiles(collection.path("attributes"), { query: asked })),
    ];
  }

  place.show("Counting", answer);
  const order = field("Order", select(ORDERS, asked.order, set("order")));
  return [
    h("div.fields.narrow", searchBox("Name contains", asked.containing, set("containing")), order),
    place.element,
  ];
}

export async function attributeScreen({ collection, params, leaving }) {
  const name = params.get("name") ?? "";
  await collection.learnTitles([name], leaving);
  const body = { attribute: name, k: RELATED };
  const place = answerPlace(leaving);
  place.show("Counting", async (signal) => {
    const related = (await collection.post("related", body, signal)).related.filter(({ q }) => q > 0);
    if (!related.length) return empty("Nothing occurs with it", "No object has both this and another attribute.");
    await collection.learnTitles(
      related.map(({ attribute }) => attribute),
      signal,
    );
    const row = ({ attribute, similarity, q, r, s }) => [
      attributeLink(collection, attribute),
      score(similarity),
      ...[q, r, s].map(number),
    ];
    return [
      listing(
        ["Occurs with", "Together", "Have both", `Only ${collection.title(name)}`, "Only the other"],
        related.map(row),
      ),
      h("p.hint", "“Together” is the part of the objects with either attribute that have both."),
      takeAway(leaving, tableFiles(collection.path("related"), { body })),
    ];
  });
  const holders = h("a.button", { href: collection.link("objects", { having: name }) }, "See the objects that have it");
  return [h("div.row.apart", h("h2", collection.title(name)), holders), place.element];
}
