// The ways to take a result away: its link, and downloads.

import { download } from "../api.js";
import { button, textBox } from "./controls.js";
import { fill, h } from "./dom.js";
import { answerPlace } from "./states.js";

/** The two downloads of a route's table. With a `body` the route is a POST. */
export const tableFiles = (path, { body, query }) => [
  ["Download CSV", path, { body, query: { ...query, format: "csv" } }],
  ["Download workbook", path, { body, query: { ...query, format: "xlsx" } }],
];

/** `files` are each a button's words, a path, and the details that `download` takes. */
export function takeAway(leaving, files = []) {
  const place = answerPlace(leaving);
  const copied = h("div.hint", { role: "status" });

  async function copyLink() {
    try {
      await navigator.clipboard.writeText(location.href);
      fill(copied, "Link copied. It opens for anyone who is signed in here.");
    } catch {
      // Browsers keep the clipboard from a page that comes over plain HTTP from another machine.
      fill(
        copied,
        "Copy this link:",
        textBox(location.href, () => {}, { readonly: true, "aria-label": "Link" }),
      ).lastChild.select();
    }
  }

  const saver = ([words, path, details]) =>
    button(words, () => place.show("Making the file", (signal) => download(path, { ...details, signal })));
  return h("div.stack.close", h("div.row", button("Copy link", copyLink), files.map(saver)), copied, place.element);
}
