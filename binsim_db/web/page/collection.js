// One collection, as the screens see it: its outline, its routes, and links to its parts.

import { link, remember } from "./address.js";
import { collectionPath, get, post } from "./api.js";
import { binWords } from "./bins.js";
import { counted, valueText } from "./parts/words.js";

const OFFERS = 20;
const NAMES_AT_ONCE = 3000; // Even the longest names then fit in one request.
// Looking for letters anywhere in a key reads every key, so in a larger collection only their starts are looked at.
const MOST_SCANNED = 100_000;
// A key is often a code, and then such a field says what it stands for.
const NAME_FIELDS = [/^(name|title)$/i, /[ _]name$/i];

export async function openCollection(name, signal) {
  const path = collectionPath(name);
  const outline = await get(path, {}, signal);
  const titles = new Map();
  const nameField = NAME_FIELDS.map((form) => outline.fields.find((field) => form.test(field))).find(Boolean);
  const collection = {
    ...outline,
    ...binWords(outline.bins),
    path: (route) => `${path}/${route}`,
    get: (route, query, signal) => get(`${path}/${route}`, query, signal),
    post: (route, body, signal, query) => post(`${path}/${route}`, body, signal, query),
    link: (screen, params) => link(screen, { collection: name, ...params }),
    remember: (screen, params) => remember(screen, { collection: name, ...params }),
    keyTest: outline.objects > MOST_SCANNED ? "prefix" : "containing",

    /** What to call an attribute. Its title is known after `learnTitles`, or after a list of attributes held it. */
    title: (term) => titles.get(term) ?? (outline.is_positional && /^\d+$/.test(term) ? `bit ${term}` : term),

    /** What an object is `called`, if a field says so, and its `others`. */
    named({ [nameField ?? Symbol("none")]: called, ...others }) {
      return { called: valueText(called), others };
    },

    /** The metadata of these objects, by key. */
    async metadataOf(keys, signal) {
      const { objects } = outline.fields.length ? await collection.post("get_many", { keys }, signal) : { objects: [] };
      return new Map(objects.map(({ key, metadata }) => [key, metadata]));
    },

    async learnTitles(terms, signal) {
      const names = [...new Set(terms)].filter((term) => !titles.has(term));
      for (let start = 0; start < names.length; start += NAMES_AT_ONCE) {
        const part = names.slice(start, start + NAMES_AT_ONCE);
        const found = new Map(Object.entries((await collection.post("titles", { names: part }, signal)).titles));
        for (const name of part) titles.set(name, found.get(name));
      }
    },

    async listAttributes(query, signal) {
      const found = await collection.get("attributes", query, signal);
      for (const { name, title } of found.attributes) if (title) titles.set(name, title);
      return found;
    },

    async offerKeys(text, signal) {
      const query = { [collection.keyTest]: text || null, limit: OFFERS };
      const { objects } = await collection.get("objects", query, signal);
      // Many keys may hold these letters, but the one that is just these must come first.
      const exact = text ? (await collection.post("get_many", { keys: [text] }, signal)).objects : [];
      const once = new Map([...exact, ...objects].map(({ key, metadata }) => [key, metadata]));
      return [...once].map(([key, metadata]) => ({ value: key, words: key, note: collection.named(metadata).called }));
    },

    async offerAttributes(text, signal) {
      const { attributes } = await collection.listAttributes(
        { containing: text, order: "frequency", limit: OFFERS },
        signal,
      );
      return attributes
        .filter(({ name }) => !collection.binOf(name))
        .map((attribute) => ({
          value: attribute.name,
          words: collection.title(attribute.name),
          note: attribute.title
            ? attribute.name
            : attribute.kind === "asymmetric" && `in ${counted(attribute.present, "object")}`,
          attribute,
        }));
    },
  };
  return collection;
}

/** The two labels of an either/or attribute, as the database spells them. */
export function labelsOf({ present_label: one, absent_label: zero }) {
  return [one ?? (zero ? `not ${zero}` : "yes"), zero ?? (one ? `not ${one}` : "no")];
}
