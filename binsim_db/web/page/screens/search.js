// Finding matches: the query on one side, and on the other its answer, which follows every change.

import { measureField } from "../measures.js";
import { MIN_KNOWN } from "../option-words.js";
import { caseForm } from "../parts/case-form.js";
import { button, choices, field, folded, select, textBox } from "../parts/controls.js";
import { fill, h } from "../parts/dom.js";
import { conditionsIn, filters, inAddress } from "../parts/filters.js";
import { matchList, voteCard } from "../parts/matches.js";
import { hexForm, smilesForm, storedForm } from "../parts/starting-points.js";
import { answerPlace, empty, failed, focusOn, notices } from "../parts/states.js";
import { suggestions } from "../parts/suggestions.js";
import { tableFiles, takeAway } from "../parts/take-away.js";
import { counted, number, percent } from "../parts/words.js";

const OUTCOME_FIELD = /^(diagnosis|class|label|target|outcome)$/i;
const SMALL_COLLECTION = 20; // Ten matches would be most of it, and their vote would say nothing of the case.
const NO_VOTE = "-";

function startingPoints(collection, about) {
  const takesSmiles = collection.fingerprint && about.can_read_molecules;
  return [
    !collection.is_positional && ["case", "A new case", caseForm],
    takesSmiles && ["smiles", "A molecule", smilesForm],
    ["object", "A stored object", storedForm],
    collection.is_positional && !takesSmiles && ["hex", "A hash", hexForm],
  ].filter(Boolean);
}

export async function searchScreen({ collection, params, about, leaving }) {
  const numberIn = (name) => (params.get(name) ? Number(params.get(name)) : null);
  const points = startingPoints(collection, about);
  const forms = new Map();
  for (const [name, , form] of points) forms.set(name, await form(collection, params, update, leaving));
  // The settings go to the API as they are, and the view is the page's own.
  const settings = {
    measure: params.get("measure"),
    k: numberIn("k") ?? (collection.objects <= SMALL_COLLECTION ? 3 : 10),
    min_similarity: numberIn("min_similarity"),
    min_known: numberIn("min_known"),
    where: conditionsIn(params),
  };
  const view = {
    from: forms.has(params.get("from")) ? params.get("from") : points[0][0],
    vote: params.get("vote") ?? collection.fields.find((name) => OUTCOME_FIELD.test(name)) ?? NO_VOTE,
    suggest: params.get("suggest"),
  };
  const set = (name, read) => (value) => {
    (name in view ? view : settings)[name] = value === "" ? null : (read?.(value) ?? value);
    update();
  };

  function remember() {
    const query = forms.get(view.from).address();
    collection.remember("search", { ...query, ...settings, where: inAddress(settings.where), ...view });
  }

  function update() {
    const form = forms.get(view.from);
    if (formPlace.firstChild !== form.element) fill(formPlace, form.element);
    const query = form.query();
    toResults.hidden = toolbar.hidden = !query;
    ballot.hidden = ballots.length === 1 || Boolean(query?.like);
    fill(toResults, "See the matches");
    remember();
    place.show("Searching", (signal) =>
      query ? answer({ ...query, ...settings }, form, signal) : empty(...form.prompt),
    );
  }

  async function answer(body, form, signal) {
    const { vote } = view;
    // The numbers of bits tell a reader nothing, so they are only counted.
    const hasNames = !body.like && !collection.is_positional;
    const [route, asked] = [body.like ? "recommend" : "search", hasNames ? { ...body, explain: true } : body];
    // The vote is asked for apart, so that the matches still show if it fails.
    const [{ matches, remarks }, voted] = await Promise.all([
      collection.post(route, asked, signal),
      !body.like && vote !== NO_VOTE && collection.post(route, { ...body, vote }, signal).catch((error) => ({ error })),
    ]);
    const terms = matches.flatMap(({ shared = [], only_query = [], only_match = [] }) => [
      ...shared,
      ...only_query,
      ...only_match,
    ]);
    await collection.learnTitles(terms, signal);
    const hasNumbers = hasNames && matches.length > 0 && collection.bins.length > 0;
    const numbers = hasNumbers && (form.numbers?.() ?? (await collection.metadataOf([body.key], signal)).get(body.key));
    if (!signal.aborted) form.showCounted?.(matches.flatMap(({ shared, only_query }) => [...shared, ...only_query]));
    const found = counted(matches.length, "match", "matches");
    const [best] = matches;
    fill(
      spoken,
      best ? `${found}. The closest is ${best.key}, ${percent(best.similarity)} alike.` : "Nothing matches.",
    );
    fill(toResults, best ? `See ${found}` : "Nothing matches. See why");
    if (!best) {
      const advice = "Remove a filter, ask for less likeness, or say more about the case.";
      return [notices(remarks), empty("Nothing matches", advice)];
    }
    const onToggle = (isOpen) => {
      view.suggest = isOpen ? "yes" : null;
      remember();
    };
    return [
      notices(voted.remarks ?? remarks),
      voted && (voted.error ? failed(voted.error) : voteCard(collection.title(vote), voted.votes)),
      hasNames && suggestions(collection, body, form, { isOpen: Boolean(view.suggest), onToggle, leaving: signal }),
      matchList(collection, matches, form.name(), { ...body, numbers }),
      takeAway(leaving, tableFiles(collection.path(route), { body: asked })),
    ];
  }

  const attributes = forms.get("case")?.listed.map(({ name }) => name) ?? [];
  const ballots = [...new Set([NO_VOTE, ...collection.fields, ...attributes, view.vote])];
  const ballotWords = ballots.map((name) => [name, name === NO_VOTE ? "nothing" : collection.title(name)]);
  const ballot = h("label.row", "Vote on", select(ballotWords, view.vote, set("vote")));
  const sizes = [...new Set([1, 3, 5, 10, 25, 50, 100, settings.k])].sort((a, b) => a - b);
  const sizeWords = sizes.map((k) => [k, `the ${number(k)} closest`]);
  const toolbar = h("div.row.apart", h("label.row", "Show", select(sizeWords, settings.k, set("k", Number))), ballot);
  const spoken = h("p.unseen", { role: "status" });
  const place = answerPlace(leaving);
  const results = h("section.stack.results", { "aria-label": "Results" }, spoken, toolbar, place.element);

  const showResults = () => {
    focusOn(results);
    results.scrollIntoView();
  };
  const toResults = button("", showResults, ".main.to-results");
  const formPlace = h("div");
  const starts = points.map(([name, words]) => [name, words, "yes"]);
  const question = h(
    "section.card.stack",
    { "aria-label": "Query" },
    choices("Start from", starts, view.from, set("from")),
    formPlace,
    h("hr"),
    measureField(collection, settings.measure, set("measure")),
    h("div", filters(collection, settings.where, set("where")), floors(settings, set)),
    toResults,
  );
  update();
  return h("div.beside", question, results);
}

function floors({ min_similarity, min_known }, set) {
  const shares = [...new Set([0.25, 0.5, 0.7, 0.8, 0.9, min_similarity ?? 0.5])].sort();
  const options = [["", "Any"], ...shares.map((share) => [share, percent(share)])];
  const fields = [
    field("Least likeness", select(options, min_similarity, set("min_similarity", Number))),
    field(MIN_KNOWN, textBox(min_known, set("min_known", Number), { type: "number", min: 1 })),
  ];
  return folded("Leave out weak matches", min_similarity != null || min_known != null, h("div.stack", fields));
}
