// Groups of near-duplicates.

import { asJob } from "../api.js";
import { measureField } from "../measures.js";
import { button, field, select } from "../parts/controls.js";
import { few, metadataLine, objectName } from "../parts/display.js";
import { h } from "../parts/dom.js";
import { conditionsIn, filters, inAddress } from "../parts/filters.js";
import { answerPlace, empty } from "../parts/states.js";
import { tableFiles, takeAway } from "../parts/take-away.js";
import { counted, number, percent } from "../parts/words.js";

// The time grows with the square of the number of objects, so more than these are not compared until the user asks.
const MOST_UNASKED = 20_000;
const MEMBERS_DESCRIBED = 6;
const METHODS = [
  ["components", "At least one other member"],
  ["butina", "One central member"],
];

export function groupsScreen({ collection, params, leaving }) {
  const asked = {
    min_similarity: Number(params.get("min_similarity") ?? 0.9),
    method: params.get("method") ?? "components",
    measure: params.get("measure"),
    where: conditionsIn(params),
  };
  const place = answerPlace(leaving);
  const set =
    (name, read = (value) => value) =>
    (value) => {
      asked[name] = read(value);
      update(false);
    };

  function update(isWanted) {
    collection.remember("groups", { ...asked, where: inAddress(asked.where), start: isWanted ? "yes" : null });
    const warning = `Each of up to ${number(collection.objects)} objects is compared with every other, which can take many minutes. A filter makes it quicker, and you can stop at any time.`;
    const offer = () =>
      empty(
        "This may take a while",
        warning,
        button("Find the groups", () => update(true), ".main"),
      );
    place.show("Comparing every pair", isWanted || collection.objects <= MOST_UNASKED ? answer : offer);
  }

  function card({ size, keys }, metadata) {
    const [a, b] = keys;
    const { measure } = asked;
    const closer =
      size === 2 ? ["Compare them", "compare", { a, b, measure }] : ["Heat map", "heat-map", { among: keys, measure }];
    const described = keys.filter((key) => metadata.has(key));
    const others = keys.filter((key) => !metadata.has(key));
    const line = (key) =>
      h(
        "p",
        objectName(collection, key, metadata.get(key)),
        " ",
        h("small", metadataLine(collection.named(metadata.get(key)).others)),
      );
    return h(
      "li.card.stack.close",
      h(
        "div.row.apart",
        h("h3", counted(size, "object")),
        h("a", { href: collection.link(closer[1], closer[2]) }, closer[0]),
      ),
      described.map(line),
      few(others, (key) => h("span.chip", objectName(collection, key)), "plain", 12),
      size > keys.length && h("p.hint", `These are the first ${keys.length}. A download has them all.`),
    );
  }

  async function answer(signal, tell) {
    const body = { ...asked };
    const { groups, total, grouped, objects } = await asJob(
      (query) => collection.post("cluster", body, signal, query),
      ({ done, total }) => total && tell(`Comparing every pair: ${percent(done / total)} done`, done / total),
    );
    if (!objects) return empty("No object passes the filters", "Remove one, or check its value.");
    if (!total) {
      return empty(
        "No near-duplicates",
        `No two of the ${counted(objects, "object")} are ${percent(body.min_similarity)} alike or more. Ask for less likeness to find looser groups.`,
      );
    }
    const metadata = await collection.metadataOf(
      groups.flatMap(({ keys }) => keys.slice(0, MEMBERS_DESCRIBED)),
      signal,
    );
    const found = `${counted(total, "group")} of near-duplicates`;
    const cards = groups.map((group) => card(group, metadata));
    return [
      h("h2", `${found}, with ${number(grouped)} of the ${counted(objects, "object")}`),
      takeAway(leaving, tableFiles(collection.path("cluster"), { body: { ...body, fields: collection.fields } })),
      h("ol.stack.close", { "aria-label": "Groups" }, cards),
      total > groups.length && h("p.hint", `These are the ${groups.length} largest. A download has them all.`),
    ];
  }

  update(params.has("start"));
  const floors = [...new Set([1, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5, asked.min_similarity])].sort().reverse();
  const question = h(
    "section.card.stack",
    field(
      "Least likeness",
      select(
        floors.map((floor) => [floor, percent(floor)]),
        asked.min_similarity,
        set("min_similarity", Number),
      ),
    ),
    field("Each member is that alike to", select(METHODS, asked.method, set("method"))),
    measureField(collection, asked.measure, set("measure")),
    filters(collection, asked.where, set("where")),
  );
  return h("div.beside", question, place.element);
}
