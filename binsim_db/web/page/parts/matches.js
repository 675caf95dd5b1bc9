// The answer to a search: the vote, and the matches with their reasons.

import { folded } from "./controls.js";
import { attributeChips, cutShort, facts, metadataLine, numberChips, objectName, score, twoByTwo } from "./display.js";
import { h } from "./dom.js";
import { counted, number, percent, valueText } from "./words.js";

const MOST_VOTES = 6;

export function voteCard(field, votes) {
  const voters = votes.reduce((sum, vote) => sum + vote.votes, 0);
  function line({ value, votes, share, best_similarity }) {
    const closest = h("small", ` · the closest is ${percent(best_similarity)} alike`);
    const words = h("span", h("b", cutShort(valueText(value))), closest);
    return h("li.headline", words, score(share, `${number(votes)} of ${number(voters)}`));
  }
  const rest = votes.slice(MOST_VOTES);
  const caution = votes.length ? "This counts the matches. It is not a probability." : "No match has a value for it.";
  return h(
    "section.card.stack.close",
    { "aria-label": "Vote" },
    h("h2", `Vote on ${field}`),
    h("ol.stack.close", votes.slice(0, MOST_VOTES).map(line)),
    rest.length > 0 && folded(counted(rest.length, "other value"), false, h("ol.stack.close", rest.map(line))),
    h("p.hint", caution),
  );
}

/**
 * `name` is what the query is called, and `numbers` are its values of the binned fields. A recommended match was scored
 * against its own `example` instead.
 */
export function matchList(collection, matches, name, { key, measure, numbers }) {
  const unbinned = (terms) => terms.filter((term) => !collection.binOf(term));
  const chips = (terms, tone) => attributeChips(collection, unbinned(terms), tone);

  function reasons(match, asker) {
    if (!match.shared) {
      const shared = counted(match.q, collection.is_positional ? "bit" : "attribute");
      return h("p.hint", `Shares ${shared} with ${asker}, lacks ${number(match.r)}, and has ${number(match.s)} more.`);
    }
    const unknown = match.unknown > 0 && h("small", `${counted(match.unknown, "attribute")}, left out of the score`);
    const terms = [...match.shared, ...match.only_query, ...match.only_match];
    return facts([
      ["Both have", match.shared.length ? chips(match.shared, "yes") : h("small", "nothing")],
      [`Only ${asker}`, chips(match.only_query)],
      [`Only ${match.key}`, chips(match.only_match)],
      ["Numbers", numberChips(collection, terms, numbers, match.metadata)],
      ["Not known", unknown],
    ]);
  }

  function entry(match) {
    const [asker, a] = [match.example ?? name, match.example ?? key];
    const { others } = collection.named(match.metadata);
    const title = h("h3", h("small", `${match.rank}`), objectName(collection, match.key, match.metadata));
    const headline = h("div.headline", title, score(match.similarity, `${percent(match.similarity)} alike`));
    const href = collection.link("compare", { a, b: match.key, measure });
    const inFull = a && h("p", h("a", { href }, "Compare these two in full"));
    return h(
      "li.stack.close",
      h("div", headline, h("p.hint", metadataLine(others))),
      reasons(match, asker),
      folded("2×2 table", false, h("div.stack.close", twoByTwo(asker, match.key, match), inFull)),
    );
  }

  return h("ol.card.matches", { "aria-label": "Matches" }, matches.map(entry));
}
