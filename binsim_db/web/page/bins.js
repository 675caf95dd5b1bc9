// A number is stored as several attributes, one for each cut: age>=35=yes, age>=45=no. A reader wants one range.

/** Gives `binOf(term)`, and `joined(terms)`, in which each field's terms have become one text in the first one's place. */
export function binWords(bins) {
  const cuts = new Map();
  for (const bin of bins) {
    bin.attributes.forEach((name, at) => {
      const value = bin.ranks ? bin.ranks[at + 1] : bin.cuts[at];
      for (const ending of ["", "=yes", "=no"]) cuts.set(name + ending, { bin, at, value, ending });
    });
  }

  function range(bin, terms) {
    const own = terms
      .map((term) => cuts.get(term))
      .filter((cut) => cut?.bin === bin)
      .sort((a, b) => a.at - b.at);
    const from = own.findLast(({ ending }) => ending === "=yes");
    const below = own.find(({ ending }) => ending === "=no");
    const bounds = [from && `≥ ${from.value}`, below && `< ${below.value}`].filter(Boolean);
    return `${bin.field} ${bounds.join(" and ")}`.trim();
  }

  const binOf = (term) => cuts.get(term)?.bin;
  const joined = (terms) =>
    [...new Set(terms.map((term) => binOf(term) ?? term))].map((each) => (each.field ? range(each, terms) : each));
  return { binOf, joined };
}
