// The 2x2 table of any two objects.

import { measureField, measureTitle } from "../measures.js";
import { folded } from "../parts/controls.js";
import { attributeChips, facts, listing, numberChips, objectName, score, twoByTwo } from "../parts/display.js";
import { h } from "../parts/dom.js";
import { keyField } from "../parts/starting-points.js";
import { answerPlace, empty } from "../parts/states.js";
import { takeAway } from "../parts/take-away.js";
import { percent } from "../parts/words.js";

const STEPS = "In the table a number counts as several steps, which together weigh as much as one attribute.";

export function compareScreen({ collection, params, leaving }) {
  const asked = { a: params.get("a"), b: params.get("b"), measure: params.get("measure") };
  const place = answerPlace(leaving);
  const set = (name) => (value) => {
    asked[name] = value;
    update();
  };

  function update() {
    collection.remember("compare", asked);
    const prompt = () =>
      empty("Choose two objects", "You will see what both have, what only one has, and how the score comes about.");
    place.show("Comparing", asked.a && asked.b ? answer : prompt);
  }

  async function answer(signal) {
    const found = await collection.post("compare", asked, signal);
    const { comparisons } = asked.measure
      ? await collection.post("compare", { ...asked, measure: null }, signal)
      : found;
    const { a, b, scores } = found;
    await collection.learnTitles(
      [found.both, found.only_a, found.only_b, found.neither, found.unknown, found.left_out].flat(),
      signal,
    );
    const metadata = await collection.metadataOf([a, b], signal);
    const counted = [found.both, found.only_a, found.only_b, found.neither].flat();
    const numbers = numberChips(collection, counted, metadata.get(a), metadata.get(b));
    const named = (key) => objectName(collection, key, metadata.get(key));
    const chips = (terms, tone) => attributeChips(collection, terms, tone);
    const cells = {
      q: chips(found.both, "yes"),
      r: chips(found.only_a),
      s: chips(found.only_b),
      t: chips(found.neither),
    };
    const verdict =
      scores.similarity == null
        ? "cannot be compared: nothing is known of both"
        : `are ${percent(scores.similarity)} alike`;
    return [
      h(
        "section.card.stack",
        h("h2", named(a), " and ", named(b), ` ${verdict}`),
        twoByTwo(a, b, scores, cells),
        facts([
          ["Numbers", numbers && [numbers, h("p.hint", STEPS)]],
          ["Not known of one or both", chips(found.unknown, "unknown")],
          ["Not counted by this measure", chips(found.left_out)],
        ]),
        h(
          "div",
          folded(
            "The arithmetic",
            false,
            found.arithmetic.map((line) => h("p", h("code", line))),
          ),
          folded(
            "By other measures",
            false,
            listing(
              ["Measure", "Likeness"],
              comparisons.map((each) => [measureTitle(each.measure), score(each.similarity)]),
            ),
          ),
        ),
      ),
      takeAway(leaving),
    ];
  }

  update();
  const question = h(
    "section.card.stack",
    keyField(collection, "One object", asked.a, set("a")),
    keyField(collection, "The other", asked.b, set("b")),
    measureField(collection, asked.measure, set("measure")),
  );
  return h("div.beside", question, place.element);
}
