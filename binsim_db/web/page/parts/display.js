// The small pieces from which answers are built.

import { button } from "./controls.js";
import { fill, h } from "./dom.js";
import { focusOn } from "./states.js";
import { number, percent, valueText } from "./words.js";

const CHIPS_AT_FIRST = 8;
const CHIPS_AT_ONCE = 300;
const LINE_CHARACTERS = 200;

/** A share as a bar and a percentage. */
export function score(share, words = percent(share)) {
  const filled = h("div");
  filled.style.width = `${100 * Math.max(0, share ?? 0)}%`;
  return h("div.score", h("div.bar", filled), h("b", words));
}

/** The first few of a list, and a button for more. `chip` makes one member's element. */
export function few(members, chip, tone, atFirst = CHIPS_AT_FIRST) {
  const element = h(`div.chips.${tone}`);
  function draw(most) {
    const shown = members.length <= most + 1 ? members : members.slice(0, most);
    const more = () => {
      draw(most + CHIPS_AT_ONCE);
      focusOn(element.children[most]);
    };
    const rest = members.length - shown.length;
    return fill(element, shown.map(chip), rest > 0 && button(`and ${number(rest)} more`, more, ".quiet"));
  }
  return members.length ? draw(atFirst) : null;
}

export const attributeChips = (collection, terms, tone = "plain", atFirst = undefined) =>
  few(collection.joined(terms), (term) => h("span.chip", { title: term }, collection.title(term)), tone, atFirst);

/** Pairs of a name and what to show for it. A pair with nothing to show is left out. */
export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.filter(([, shown]) => shown).map(([name, shown]) => [h("dt", name), h("dd", shown)]),
  );

export const objectLink = (collection, key) => h("a", { href: collection.link("object", { key }) }, key);

/** A link to an object, and what it is called if its key does not say. */
export function objectName(collection, key, metadata = {}) {
  const { called } = collection.named(metadata);
  return [objectLink(collection, key), called && ` ${cutShort(called)}`];
}

/** Two objects' values of the binned fields that `terms` touch. These say more than the cuts that lie between them. */
export function numberChips(collection, terms, ours = {}, theirs = {}) {
  const bins = collection.bins.filter((bin) => terms.some((term) => collection.binOf(term) === bin));
  const chip = ({ field }) => h("span.chip", `${field}: ${valueText(ours[field])} against ${valueText(theirs[field])}`);
  return few(bins, chip, "plain");
}

export const cutShort = (text) => (text.length > LINE_CHARACTERS ? `${text.slice(0, LINE_CHARACTERS)}…` : text);

export const metadataLine = (metadata) =>
  cutShort(
    Object.entries(metadata)
      .map(([name, value]) => `${name}: ${valueText(value)}`)
      .join(" · "),
  );

/** A table whose first column names each row. */
export function listing(columns, rows) {
  const cell = (shown, at) => (at ? h("td", { "data-column": columns[at] }, shown) : h("th", { scope: "row" }, shown));
  const head = h(
    "tr",
    columns.map((name) => h("th", { scope: "col" }, name)),
  );
  return h(
    "div.card.scrolls",
    h(
      "table.listing",
      h("thead", head),
      h(
        "tbody",
        rows.map((row) => h("tr", row.map(cell))),
      ),
    ),
  );
}

/** `columns` are pairs of a name and a function that gives a thing's cell. A column with no filled cell is left out. */
export function listingOf(things, columns) {
  const used = columns.filter(([, cell]) => things.some(cell));
  return listing(
    used.map(([name]) => name),
    things.map((thing) => used.map(([, cell]) => cell(thing))),
  );
}

/** Links to the pages before and after, where there are any. */
export const pager = (previous, words, next) =>
  h(
    "nav.row",
    { "aria-label": "Pages" },
    previous && h("a.button", { href: previous }, "Previous"),
    next && h("a.button", { href: next }, "Next"),
    h("small", words),
  );

/** The 2x2 table of two things called `a` and `b`. `inside` may hold more for each of q, r, s and t. */
export function twoByTwo(a, b, counts, inside = {}) {
  const meanings = { q: "both have", r: `only ${a}`, s: `only ${b}`, t: "neither has" };
  const cell = (letter) =>
    h(
      "td",
      h(
        "div.stack.close",
        h("p", h("b", number(counts[letter])), " ", h("small", `${meanings[letter]} (${letter})`)),
        inside[letter],
      ),
    );
  const heading = (scope, name, state) => h("th", { scope }, `${name}: ${state}`);
  return h(
    "table.two-by-two",
    h("thead", h("tr", h("td"), heading("col", b, "yes"), heading("col", b, "no"))),
    h(
      "tbody",
      h("tr", heading("row", a, "yes"), cell("q"), cell("r")),
      h("tr", heading("row", a, "no"), cell("s"), cell("t")),
    ),
  );
}
