// Every object against every other, or for a large collection those around one object.

import { measureField } from "../measures.js";
import { h } from "../parts/dom.js";
import { conditionsIn, filters, inAddress } from "../parts/filters.js";
import { heatGrid } from "../parts/heat-grid.js";
import { keyField } from "../parts/starting-points.js";
import { answerPlace, empty } from "../parts/states.js";
import { tableFiles, takeAway } from "../parts/take-away.js";
import { counted, number } from "../parts/words.js";

const AROUND = 30;

export function heatMapScreen({ collection, params, about, leaving }) {
  const asked = {
    around: params.get("around"),
    among: params.getAll("among"),
    measure: params.get("measure"),
    where: conditionsIn(params),
  };
  const most = about.limits.max_served_matrix_objects;
  const place = answerPlace(leaving);
  const set = (name) => (value) => {
    asked[name] = value;
    update();
  };

  function update() {
    collection.remember("heat-map", { ...asked, where: inAddress(asked.where) });
    place.show("Comparing every pair", answer);
  }

  async function tooMany(signal) {
    const [{ value: around }] = await collection.offerKeys("", signal);
    const example = h(
      "a.button",
      { href: collection.link("heat-map", { around, measure: asked.measure }) },
      `Try it with “${around}”`,
    );
    const advice = `A heat map shows up to ${number(most)} objects. Choose one to see the ${AROUND} closest to it, or add a filter.`;
    return empty("Too many objects for one picture", advice, example);
  }

  async function answer(signal) {
    const { around, among, measure, where } = asked;
    const body = { measure, where, among: among.length ? among : null };
    if (around) {
      const { matches } = await collection.post("search", { key: around, k: AROUND, measure, where }, signal);
      Object.assign(body, { where: null, among: [around, ...matches.map(({ key }) => key)] });
    }
    let matrix;
    try {
      matrix = await collection.post("matrix", body, signal);
    } catch (error) {
      if (error.code === "limit") return tooMany(signal);
      throw error;
    }
    if (matrix.keys.length < 2)
      return empty("Too few objects", "A heat map needs at least two. Remove a filter, or add a file.");
    const picture = ["Download picture", collection.path("plot"), { body, name: "heat-map.png" }];
    const all = h("a", { href: collection.link("heat-map", { measure }) }, "Show all objects");
    return [
      h(
        "section.card.stack",
        h(
          "div.row.apart",
          h(
            "h2",
            around ? `${around} and the ${matrix.keys.length - 1} closest` : counted(matrix.keys.length, "object"),
          ),
          body.among && collection.objects <= most && all,
        ),
        heatGrid(matrix, (a, b) => collection.link("compare", { a, b, measure })),
      ),
      takeAway(leaving, [...tableFiles(collection.path("matrix"), { body }), ...(about.can_plot ? [picture] : [])]),
    ];
  }

  update();
  const question = h(
    "section.card.stack",
    keyField(collection, "Only those closest to", asked.around, set("around")),
    measureField(collection, asked.measure, set("measure")),
    filters(collection, asked.where, set("where")),
  );
  return h("div.beside", question, place.element);
}
