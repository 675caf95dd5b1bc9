// What the page calls the API's options. The server's messages name options as Python does, and are reworded from here.

import { isMeasure, measureWords } from "./measures.js";

export const MIN_KNOWN = "Fewest attributes that both must know";

/** Each is the option that gives a column that role. */
export const ROLES = {
  id: "Names each row",
  asymmetric: "Yes/no: a yes tells most",
  symmetric: "Either/or: both tell as much",
  bins: "A number, to compare",
  one_hot: "A category, to compare",
  items: "A list of items",
  filled: "Yes wherever it is filled",
  metadata: "Keep, but do not compare",
  ignore: "Leave out",
  smiles: "A molecule (SMILES)",
  count: "Says whether the item is there",
  hex: "A hash in hex",
  bits: "A row of bits",
  int64: "A hash as a number",
};
export const ONE_COLUMN_ROLES = ["smiles", "count", "hex", "bits", "int64"];

const YES_NO = [
  [true, "Yes"],
  [false, "No"],
];

/** The other ways to read a file. One with no `choices` takes text, or with `isList` words between commas. */
export const READING = {
  sheet: { label: "Sheet of the workbook" },
  no_header: {
    label: "The first row",
    choices: [
      [false, "Names the columns"],
      [true, "Is data"],
    ],
  },
  header_rows: {
    label: "Rows of column names",
    choices: [
      [1, "1"],
      [2, "2"],
      [3, "3"],
    ],
  },
  no_id: { label: "Number the rows", choices: YES_NO },
  transpose: {
    label: "Each object is",
    choices: [
      [false, "A row"],
      [true, "A column"],
    ],
  },
  blank: {
    label: "A blank cell means",
    choices: [
      ["absent", "No"],
      ["unknown", "Not known"],
    ],
  },
  true: { label: "Other words for yes", isList: true },
  false: { label: "Other words for no", isList: true },
  missing: { label: "Other words for not known", isList: true },
  literal: { label: "Real names that look like NA", isList: true },
  presence: { label: "A count above 0 means yes", choices: YES_NO },
  date_order: {
    label: "Dates start with",
    choices: [
      ["dmy", "The day"],
      ["mdy", "The month"],
      ["ymd", "The year"],
    ],
  },
  first_year: {
    label: "Two-digit years start at",
    choices: [
      [1930, "1930"],
      [1950, "1950"],
      [1970, "1970"],
    ],
  },
  decimal: {
    label: "Decimals follow",
    choices: [
      ["point", "A point"],
      ["comma", "A comma"],
    ],
  },
  item_separator: { label: "Between the items in a cell" },
  delimiter: {
    label: "Between the cells",
    choices: [
      [",", "Comma"],
      [";", "Semicolon"],
      ["tab", "Tab"],
      ["|", "Bar"],
      ["space", "Space"],
    ],
  },
  encoding: {
    label: "Text encoding",
    choices: [
      ["utf-8", "UTF-8"],
      ["cp1252", "Western (Windows)"],
      ["cp1250", "Central European (Windows)"],
      ["cp1251", "Cyrillic (Windows)"],
      ["utf-16", "UTF-16"],
      ["gb18030", "Chinese"],
      ["cp932", "Japanese"],
    ],
  },
  format: {
    label: "Kind of file",
    choices: [
      ["csv", "A table as text"],
      ["xlsx", "A workbook"],
      ["baskets", "A list of items on each line"],
      ["jsonl", "JSON"],
      ["smi", "SMILES"],
      ["sdf", "SD file"],
      ["fps", "FPS"],
    ],
  },
  skip_invalid: { label: "Leave out unreadable molecules", choices: YES_NO },
  on_conflict: {
    label: "If a name comes again",
    choices: [
      ["error", "Stop"],
      ["merge", "Update what the new row states"],
      ["replace", "Take the new row"],
      ["skip", "Keep the earlier row"],
    ],
  },
  append: { label: "Go on numbering unnamed rows", choices: YES_NO },
};

/** An option and its value, as the control that sets it shows them. */
function settingWords(name, value) {
  if (name === "measure" && value) return `the measure “${measureWords(value)}”`;
  if (name === "min_known") return `“${MIN_KNOWN}”`;
  if (Object.hasOwn(ROLES, name))
    return `the role “${ROLES[name]}”${value == null ? "" : ` for ${[value].flat().join(", ")}`}`;
  if (!Object.hasOwn(READING, name)) return null;
  const { label, choices } = READING[name];
  return `“${label}${value == null ? "" : `: ${choices?.find(([each]) => String(each) === value)?.[1] ?? value}`}”`;
}

// What stands in double quotes is the user's own text, and stays.
const MENTION = /"[^"]*"|\b([a-z0-9_]+)=(?:'([^']*)'|(True|False)|\[('[^\]]*')\])|\bmin_known\b/g;

// The page's menu lists an option's values in its own words.
const VALUES_LISTED = /\b([a-z0-9_]+)='[^']*'(?:, \w+)* or \w+(?=\.)/g;

export function inPageWords(message) {
  const asMenu = (whole, name) => (READING[name]?.choices ? `a choice for ${settingWords(name)}` : whole);
  const reworded = message.replace(VALUES_LISTED, asMenu).replace(MENTION, (whole, name, text, truth, list) => {
    const value = text ?? truth?.toLowerCase() ?? list?.slice(1, -1).split("', '");
    return settingWords(name ?? whole, value) ?? whole;
  });
  return reworded
    .replace(/(^|\. )the (?=(role|measure) “)/g, "$1The ")
    .replace(/^(\w+)(?= ignores symmetric)/, (name) => (isMeasure(name) ? `“${measureWords(name)}”` : name))
    .replace(/\bsymmetric attributes/g, "either/or attributes");
}

/**
 * An error's cause or a note, with the options that it names without a value reworded too. They look like ordinary words, but
 * the server lists them in order, and they come at its end. A sentence that only lists every layout is left out.
 */
export function causeInPageWords({ cause, options }) {
  let [rest, done] = [cause.replace(/ Other layouts are read with [^.]*\./, ""), ""];
  if (rest !== cause) return rest;
  for (const { name } of options.filter(({ value }) => value == null).reverse()) {
    const at = [...rest.matchAll(new RegExp(`"[^"]*"|\\b${name}\\b`, "g"))].findLast(
      ([found]) => found === name,
    )?.index;
    if (at === undefined) continue;
    done = (settingWords(name) ?? name) + rest.slice(at + name.length) + done;
    rest = rest.slice(0, at);
  }
  return rest + done;
}
