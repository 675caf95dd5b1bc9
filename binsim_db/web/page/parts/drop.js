// Takes in files that are dropped anywhere on the page, or picked, and holds them for the screen that loads them.

import { button } from "./controls.js";
import { h } from "./dom.js";

let waiting = [];
let toLoadScreen;
const arrivals = new EventTarget();

export function acceptDrops(goToLoadScreen) {
  toLoadScreen = goToLoadScreen;
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dragging", type === "dragover");
      if (type === "drop") arrive(event.dataTransfer.files);
    });
  }
}

function arrive(files) {
  if (!files.length) return;
  waiting = [...files];
  toLoadScreen();
  arrivals.dispatchEvent(new Event("files"));
}

/** Hands over the files that are waiting, and those that come until the user leaves. */
export function onFiles(take, leaving) {
  const handOver = () => waiting.length && take(waiting.splice(0));
  arrivals.addEventListener("files", handOver, { signal: leaving });
  handOver();
}

export function filePicker(words, kind) {
  const onchange = () => {
    arrive(input.files);
    input.value = ""; // The same file may be chosen again, after it has been mended.
  };
  const input = h("input", { type: "file", multiple: true, hidden: true, onchange });
  return [button(words, () => input.click(), kind), input];
}

export const dropZone = () =>
  h(
    "div.drop",
    h("h2", "Drop a file here"),
    h(
      "p.hint",
      "An Excel or CSV table with a row for each case, a list of items, or molecules. You will see how it is read before anything is stored.",
    ),
    filePicker("Choose a file", ".main"),
  );
