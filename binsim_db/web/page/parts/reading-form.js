// The corrections that a user can make to how a file is read: each column's role, and the other options.

import { ONE_COLUMN_ROLES, READING, ROLES, causeInPageWords } from "../option-words.js";
import { button, field, folded, searchBox, select, textBox } from "./controls.js";
import { listing } from "./display.js";
import { fill, h } from "./dom.js";
import { failed } from "./states.js";
import { number } from "./words.js";

const MOST_COLUMNS = 60;

export function readingForm(onChange) {
  const roles = new Map(); // Only those that the user chose are sent, so the rest are still worked out.
  const settings = {};
  let columns = [];
  let sought = "";
  const table = h("div.stack.close");
  const others = h("div.fields");
  const columnsPart = h("section.stack.close");
  const undo = button(
    "Undo my corrections",
    () =>
      change(() => {
        roles.clear();
        Object.keys(settings).forEach((name) => delete settings[name]);
      }),
    ".quiet",
  );
  undo.hidden = true;

  function change(edit) {
    edit();
    draw();
    onChange();
  }

  function setRole(column, role) {
    const isSingle = role === "id" || ONE_COLUMN_ROLES.includes(role);
    for (const [other, its] of roles) if (isSingle && its === role) roles.delete(other);
    if (role === "id") delete settings.no_id;
    roles.set(column, role);
  }

  /** Takes options as the API spells them. */
  function adopt(options) {
    for (const [name, value] of Object.entries(options)) {
      if (!(name in ROLES)) settings[name] = value;
      else for (const column of [value].flat()) roles.set(column, name);
    }
  }

  function options() {
    const given = { ...settings };
    for (const [column, role] of roles)
      given[role] = ONE_COLUMN_ROLES.includes(role) ? column : [...(given[role] ?? []), column];
    return given;
  }

  function settingField(name) {
    const { label, choices, isList } = READING[name];
    const set = (value) => change(() => (settings[name] = value));
    const now = settings[name];
    if (!choices) {
      const read = (text) => (text === "" ? null : isList ? text.split(",").map((word) => word.trim()) : text);
      return field(
        label,
        textBox([now ?? []].flat().join(", "), (text) => set(read(text)), { "data-control": name }),
      );
    }
    const all = [[null, "Work it out"], ...choices];
    if (now != null && !all.some(([value]) => value === now)) all.push([now, String(now)]);
    const chosen = all.findIndex(([value]) => value === (now ?? null));
    return field(
      label,
      select(
        all.map(([, words], at) => [at, words]),
        chosen,
        (at) => set(all[at][0]),
        { "data-control": name },
      ),
    );
  }

  const roleMenu = (column, role, onPick) =>
    select(Object.entries(ROLES), role, onPick, {
      "aria-label": `Role of ${column}`,
      "data-control": `column ${column}`,
    });

  function draw() {
    const focused = document.activeElement.dataset.control;
    const fitting = columns.filter(({ name }) => name.toLowerCase().includes(sought.toLowerCase()));
    const row = ({ name, role, examples }) => [
      name,
      examples.length > 0 && h("small", examples.join(", ")),
      roleMenu(name, roles.get(name) ?? role, (chosen) => change(() => setRole(name, chosen))),
    ];
    const rest = fitting.length - MOST_COLUMNS;
    fill(
      table,
      fitting.length > 0 && listing(["Column", "Holds", "Role"], fitting.slice(0, MOST_COLUMNS).map(row)),
      rest > 0 && h("p.hint", `There are ${number(rest)} more. Find one by its name.`),
    );
    fill(others, Object.keys(READING).map(settingField));
    undo.hidden = !roles.size && !Object.keys(settings).length;
    if (focused) element.querySelector(`[data-control="${CSS.escape(focused)}"]`)?.focus();
  }

  function showColumns(found) {
    if (!columns.length || found.length > MOST_COLUMNS !== columns.length > MOST_COLUMNS) {
      const finder = searchBox("Find a column", (sought = ""), (text) => {
        sought = text;
        draw();
      });
      fill(columnsPart, h("h2", "Correct a column if it is misread"), found.length > MOST_COLUMNS && finder, table);
    }
    columns = found;
    columnsPart.hidden = !found.length;
    draw();
  }

  /** A file that is refused has no list of columns, so the one at fault is named here. */
  function columnByName(error, advised) {
    const name = textBox(/olumn "([^"]+)"/.exec(error.cause)?.[1], () => {});
    const role = select(Object.entries(ROLES), advised, () => {});
    const apply = button("Give it this role", () => name.value && change(() => setRole(name.value, role.value)));
    return h("div.stack.close", h("div.fields", field("Column", name), field("Role", role)), apply);
  }

  /** Why the file was refused, with a button for each reading that the server found to work, or else its options. */
  function wayOut(error) {
    const advice = error.advice.map(({ condition, added, outcome }) =>
      h(
        "div.card.stack.close",
        h("p", `${condition ? `If ${condition}, this` : "This"} gives ${outcome}.`),
        button("Read it that way", () => change(() => adopt(added)), ".main"),
      ),
    );
    const named = [...new Set(error.options.map(({ name }) => name))];
    const controls = named.filter((name) => name in READING).map(settingField);
    const advised = named.includes("metadata") ? "metadata" : named.find((name) => name in ROLES);
    const needsColumn = !columns.length && advised !== undefined;
    return [
      failed({
        title: "Nothing was stored, because the file cannot be read this way",
        message: causeInPageWords(error),
      }),
      advice,
      (controls.length > 0 || needsColumn) &&
        h(
          "div.card.stack",
          h("h2", advice.length ? "Or say how to read it" : "Say how to read it"),
          h("div.fields", controls),
          needsColumn && columnByName(error, advised),
        ),
    ];
  }

  const element = h("div.stack", columnsPart, folded("More ways to read the file", false, others), undo);
  draw();
  return { element, options, showColumns, wayOut };
}
