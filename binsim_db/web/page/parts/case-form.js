// Describing a case, by marking attributes present, absent or not known.

import { categoriesIn } from "../categories.js";
import { labelsOf } from "../collection.js";
import { button, choices, field, removeButton, select, textBox } from "./controls.js";
import { fill, h } from "./dom.js";
import { typeAhead } from "./type-ahead.js";

const MOST_LISTED = 30; // With more rows than this, attributes are found by typing.
const MOST_FETCHED = 1000;
const MOST_IMPLIED = 8;
const SHORT_LABEL = 5;
const STATES = ["present", "absent", "unknown"];
const RESTS = [
  ["absent", "No"],
  ["unknown", "Not known"],
];

const isEitherOr = (attribute) => attribute.kind === "symmetric";

/** An either/or attribute is present in its first label and absent in its second, and is named with that label. */
const termOf = (attribute, state) => `${attribute.name}=${labelsOf(attribute)[STATES.indexOf(state)]}`;

const isMeantBy = (term) => (attribute) =>
  attribute.name === term ||
  (isEitherOr(attribute) && [termOf(attribute, "present"), termOf(attribute, "absent")].includes(term));

export async function caseForm(collection, params, onChange, signal) {
  const isFetched = collection.attributes <= MOST_FETCHED;
  const known = isFetched ? (await collection.listAttributes({ limit: MOST_FETCHED }, signal)).attributes : [];
  const markable = known.filter(({ name }) => !collection.binOf(name));
  const categories = categoriesIn(markable, collection.objects);
  const categoryOf = new Map(categories.flatMap((category) => category.members.map(({ name }) => [name, category])));
  const plain = markable.filter(({ name }) => !categoryOf.has(name));
  const isChecklist = isFetched && categories.length + plain.length <= MOST_LISTED;
  const menus = isChecklist ? categories : [];
  const marks = new Map(); // by the attribute's name
  const values = new Map(); // by a binned field's name
  let rest = params.get("rest") === "unknown" ? "unknown" : "absent";
  let implied = new Set(); // The names that a hierarchy adds to those that are marked.
  const bars = new Map(); // by the attribute's name

  const chosenIn = ({ members }) => members.find(({ name }) => marks.get(name)?.state === "present");
  const menuOf = (name) => isChecklist && categoryOf.get(name);
  const unmark = ({ members }) => members.forEach(({ name }) => marks.delete(name));

  const stateOf = (attribute) =>
    implied.has(attribute.name)
      ? "present"
      : (marks.get(attribute.name)?.state ?? (isEitherOr(attribute) ? "unknown" : rest));

  /** Takes a term as the API spells it. One that the collection lacks is left to the server to refuse. */
  async function mark(term, state) {
    const bin = collection.bins.find(({ field }) => term.startsWith(`${field}=`));
    if (bin) return values.set(bin.field, term.slice(bin.field.length + 1));
    if (!isFetched && collection.symmetric) {
      known.push(...(await collection.listAttributes({ containing: term.replace(/=[^=]*$/, "") }, signal)).attributes);
    }
    const attribute = known.find(isMeantBy(term)) ?? { name: term };
    const isSecondLabel = isEitherOr(attribute) && term === termOf(attribute, "absent");
    const opposite = { present: "absent", absent: "present" }[state] ?? state;
    const menu = menuOf(attribute.name);
    if (menu && state === "unknown") return;
    if (menu && state === "present") unmark(menu);
    marks.set(attribute.name, { attribute, state: isSecondLabel ? opposite : state });
  }

  /** The marks in the API's words. */
  function terms() {
    const lists = { present: [...values].map((pair) => pair.join("=")), absent: [], unknown: [] };
    for (const { attribute, state } of marks.values()) {
      if (isEitherOr(attribute) && state !== "unknown") lists.present.push(termOf(attribute, state));
      else lists[state].push(attribute.name);
    }
    return lists;
  }

  const isBlank = () => !marks.size && !values.size;

  function query() {
    if (isBlank()) return null;
    const lists = terms();
    // One value of a category rules out the others. Until one is chosen, none may count against a match.
    for (const menu of menus) {
      const others = menu.members.map(({ name }) => name).filter((name) => !marks.has(name));
      lists[chosenIn(menu) ? "absent" : "unknown"].push(...others);
    }
    // The API takes the rest as unknown exactly if it is given a list of what is absent.
    return { ...lists, absent: rest === "unknown" ? lists.absent : null };
  }

  /** Takes all that the server counted as present in the case, so that no row says No of something that counts. */
  function showCounted(counted) {
    const { present } = terms();
    implied = new Set(counted.filter((name) => !present.includes(name) && !collection.binOf(name)));
    for (const { attribute, bar } of bars.values())
      bar.querySelectorAll("input")[STATES.indexOf(stateOf(attribute))].checked = true;
    const names = [...implied].map(collection.title);
    const shown = names.slice(0, MOST_IMPLIED).join(", ") + (names.length > MOST_IMPLIED ? ", …" : "");
    fill(follows, names.length > 0 && `These follow from what is marked, and count as Yes too: ${shown}`);
  }

  function changed() {
    if (isBlank()) showCounted([]);
    clear.hidden = isBlank();
    onChange();
  }

  /** For a change that adds or removes rows. If it takes the focused control away, the focus goes to the first. */
  function redraw(edit) {
    const focused = element.contains(document.activeElement) && document.activeElement;
    edit();
    draw();
    changed();
    if (focused && !focused.checkVisibility()) element.querySelector("input[type=text], input:checked, select").focus();
  }

  function attributeRow(attribute) {
    const { name } = attribute;
    const title = collection.title(name);
    const [yes, no] = isEitherOr(attribute) ? labelsOf(attribute) : ["Yes", "No"];
    const options = [
      ["present", yes, "yes"],
      ["absent", no, isEitherOr(attribute) && "yes"],
      ["unknown", "Not known", "unknown"],
    ];
    const bar = choices(title, options, stateOf(attribute), (chosen) => {
      marks.set(name, { attribute, state: chosen });
      changed();
    });
    bars.set(name, { attribute, bar });
    const words = h("span", title, title !== name && [" ", h("small", name)]);
    const selector = Math.max(yes.length, no.length) > SHORT_LABEL ? "div.mark.wordy" : "div.mark";
    if (isChecklist && plain.includes(attribute)) return h(selector, words, bar);
    return h(
      `${selector}.removable`,
      words,
      bar,
      removeButton(title, () => redraw(() => marks.delete(name))),
    );
  }

  function valueRow({ field: name, ranks }) {
    const onValue = (text) => {
      if (text.trim()) values.set(name, text.trim());
      else values.delete(name);
      changed();
    };
    const control = ranks
      ? select([["", "Not known"], ...ranks.map((rank) => [rank, rank])], values.get(name), onValue)
      : textBox(values.get(name), onValue, { inputmode: "decimal", placeholder: "Not known" });
    return h("label.mark", h("span", name), control);
  }

  function menuRow(menu) {
    const valueOf = (name) =>
      collection.title(name) === name ? name.slice(menu.field.length + 1) : collection.title(name);
    const onPick = (picked) => {
      const hasRows = menu.members.some(({ name }) => bars.has(name));
      unmark(menu);
      const attribute = menu.members.find(({ name }) => name === picked);
      if (attribute) marks.set(picked, { attribute, state: "present" });
      if (hasRows) redraw(() => {});
      else changed();
    };
    const options = [["", "Not known"], ...menu.members.map(({ name }) => [name, valueOf(name)])];
    return h("label.mark", h("span", menu.field), select(options, chosenIn(menu)?.name, onPick));
  }

  function draw() {
    // A category's menu shows its chosen value. A value that was ruled out needs a row.
    const marked = [...marks.values()]
      .filter(({ attribute, state }) => !(menuOf(attribute.name) && state === "present"))
      .map(({ attribute }) => attribute);
    const shown = [...(isChecklist ? plain : []), ...marked];
    const once = new Map(shown.map((attribute) => [attribute.name, attribute]));
    bars.clear();
    fill(rows, collection.bins.map(valueRow), menus.map(menuRow), [...once.values()].map(attributeRow));
  }

  for (const state of STATES) for (const term of params.getAll(state)) await mark(term, state);
  await collection.learnTitles([...marks.keys()], signal);

  const onPick = (name, { attribute }) =>
    redraw(() =>
      marks.set(name, marks.get(name) ?? { attribute, state: isEitherOr(attribute) ? "unknown" : "present" }),
    );
  const finder = typeAhead({ find: collection.offerAttributes, onPick, placeholder: "Type a few letters" });
  const rows = h("div.stack.close");
  const follows = h("p.hint");
  const clear = button("Clear", () => redraw(() => [marks, values].forEach((each) => each.clear())), ".quiet");
  const restMenu = select(RESTS, rest, (chosen) => redraw(() => (rest = chosen)));
  const element = h(
    "div.stack",
    !isChecklist && field("Add an attribute", finder),
    rows,
    follows,
    h("div.row.apart", h("label.row.hint", "Whatever is not marked:", restMenu), clear),
  );
  clear.hidden = isBlank();
  draw();

  return {
    element,
    name: () => "this case",
    address: () => ({ ...terms(), rest: rest === "unknown" ? rest : null }),
    query,
    showCounted,
    numbers: () => Object.fromEntries(values),
    prompt: ["Describe a case", "Mark what it has. The closest matches appear as you go, each with the reasons."],
    listed: isChecklist ? markable : [],
    isRuledOut: (name) => marks.get(name)?.state === "absent",
    mark: (term, state) => mark(term, state).then(() => redraw(() => {})),
  };
}
