// Each measure in ordinary words. This is the only place where the page explains them.

import { field, select } from "./parts/controls.js";
import { fill, h } from "./parts/dom.js";

// The name that the API takes, a title, the name in the literature, and what it does.
const USUAL = [
  [
    "asymmetric",
    "What they share",
    "Jaccard, Tanimoto",
    "Of all that either one has, the part that both have. Lacking the same thing does not make two alike, which suits symptoms and positive tests.",
  ],
  [
    "symmetric",
    "All answers count",
    "simple matching",
    "The part of all answers on which they agree. Two noes count as much as two yeses, which suits surveys and votes.",
  ],
  [
    "mixed",
    "Shared, plus either/or",
    "Gower",
    "Lacking the same thing does not count, but agreeing on an either/or attribute, such as gender, does.",
  ],
  [
    "tversky(1,0)",
    "Covers the case",
    "Tversky 1, 0",
    "The part of the case that the match has too. Whatever else the match has does no harm, which suits a short list of findings against full descriptions of diseases.",
  ],
  [
    "tversky(0.9,0.1)",
    "Mostly covers the case",
    "Tversky 0.9, 0.1",
    "What the match lacks of the case counts heavily against it, and whatever else it has counts a little.",
  ],
];
const OTHERS = [
  [
    "dice",
    "Shared counts double",
    "Dice",
    "Like Jaccard and in the same order, but what both have counts twice, so scores are higher.",
  ],
  [
    "cosine",
    "Shared, allowing for size",
    "cosine",
    "What both have, against how much each has. It is kinder than Jaccard when one has far more than the other.",
  ],
  ["overlap", "The smaller within the larger", "overlap", "The part of the one with less that the other has too."],
  [
    "braun_blanquet",
    "The larger within the smaller",
    "Braun-Blanquet",
    "The part of the one with more that the other has too.",
  ],
  ["kulczynski", "Each within the other", "Kulczynski", "The average of how much of each one the other has too."],
  [
    "sokal_sneath",
    "Shared, strict on differences",
    "Sokal-Sneath",
    "Like Jaccard and in the same order, but each difference counts twice.",
  ],
  [
    "russell_rao",
    "Shared, out of everything",
    "Russell-Rao",
    "What both have, out of all attributes. Even identical ones score low if they have little.",
  ],
  [
    "hamming",
    "Number of differences",
    "Hamming",
    "The fewer answers differ, the closer they are. It suits image hashes.",
  ],
  [
    "rogers_tanimoto",
    "All answers, strict on differences",
    "Rogers-Tanimoto",
    "Agreement on all answers, with each difference counted twice.",
  ],
  ["hamann", "Agreements less differences", "Hamann", "From 100% when all answers agree to -100% when none does."],
  [
    "phi",
    "Correlation",
    "phi",
    "How well one's answers foretell the other's: 100% perfectly, 0% no better than chance, and below that the opposite.",
  ],
  ["yule", "Odds of agreeing", "Yule's Q", "The odds ratio of the 2×2 table, on a scale from -100% to 100%."],
];

const WEIGHTED = " In this collection some attributes weigh more than others.";

/** A collection's own measure may be a Tversky with any weights. */
function entry(name) {
  const known = [...USUAL, ...OTHERS].find(([each]) => each === name);
  const weights =
    "The first number says how much it matters what only the case has, and the second what only the match has.";
  return known ?? [name, "Weighted differences", name, weights];
}

export const measureWords = (name) => entry(name)[1];

export const measureTitle = (name) => `${measureWords(name)} (${entry(name)[2]})`;

export const isMeasure = (name) => [...USUAL, ...OTHERS].some(([each]) => each === name);

/** The choice of measure, with the meaning of the chosen one beneath it. */
export function measureField(collection, chosen, onChange) {
  const own = collection.measure;
  const meaning = (name) => entry(name)[3] + (collection.is_weighted ? WEIGHTED : "");
  const menu = select([], null, (name) => {
    fill(whole.querySelector(".hint"), meaning(name));
    onChange(name === own ? null : name);
  });
  const names = (entries) => entries.map(([name]) => name);
  const usual = new Set([own, chosen ?? own, ...names(USUAL)]);
  const group = (label, members) =>
    h(
      "optgroup",
      { label },
      members.map((name) => h("option", { value: name }, measureTitle(name))),
    );
  fill(
    menu,
    group("Usual", [...usual]),
    group(
      "Others",
      names(OTHERS).filter((name) => !usual.has(name)),
    ),
  );
  menu.value = chosen ?? own;
  const whole = field("How to measure likeness", menu, meaning(menu.value));
  return whole;
}
