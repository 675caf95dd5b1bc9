// Loading a file: a dry run shows how it will be read, the user corrects that, and then it is stored.

import { link } from "../address.js";
import { asJob, collectionPath, get, upload } from "../api.js";
import { causeInPageWords } from "../option-words.js";
import { button, field, textBox } from "../parts/controls.js";
import { facts } from "../parts/display.js";
import { fill, h } from "../parts/dom.js";
import { dropZone, filePicker, onFiles } from "../parts/drop.js";
import { readingForm } from "../parts/reading-form.js";
import { answerPlace, empty, failed, focusOn, notices } from "../parts/states.js";
import { counted, fileSize, number, percent } from "../parts/words.js";

export async function loadScreen({ params, about, leaving }) {
  if (about.read_only)
    return empty(
      "This link can only read",
      "Ask the person who sent it to load the file, or for a link that can write.",
    );
  const taken = new Set((await get("collections", {}, leaving)).collections.map(({ name }) => name));
  const target = params.get("collection");
  const body = h("div.stack", dropZone());
  let trial;
  onFiles((files) => {
    trial?.abort();
    trial = new AbortController();
    const size = files.reduce((sum, file) => sum + file.size, 0);
    const most = about.limits.max_upload_bytes;
    if (size > most) {
      const message = `It has ${fileSize(size)}, and the page takes up to ${fileSize(most)}. Load it in parts, or ask the person who runs binsim to load it.`;
      return fill(body, failed({ title: "That file is too large", message }), dropZone());
    }
    const chosen = h(
      "div.row",
      h("b", files.map(({ name }) => name).join(", ")),
      h("small", fileSize(size)),
      filePicker("Choose another file", ".quiet"),
    );
    fill(
      body,
      chosen,
      review(files, target ?? freeName(files[0].name, taken), AbortSignal.any([leaving, trial.signal]), body),
    );
  }, leaving);
  return h("div.stack", h("h1", target ? `Add a file to ${target}` : "Add a file"), body);
}

/** A file is added to a collection that exists only if the user says so. */
function freeName(fileName, taken) {
  const stem = fileName.replace(/(\.[^.]+)?(\.gz)?$/i, "").trim() || "collection";
  let name = stem;
  for (let nth = 2; taken.has(name); nth++) name = `${stem} ${nth}`;
  return name;
}

function review(files, name, leaving, whole) {
  const reading = readingForm(dryRun);
  const place = answerPlace(leaving, (error, retry) =>
    error.code === "invalid_input" || error.code === "conflict" || error.code === "not_found"
      ? reading.wayOut(error)
      : failed(error, retry),
  );
  const nameBox = textBox(name, (typed) => {
    nameBox.value = name = typed.trim() || name;
    dryRun();
  });
  const controls = [h("fieldset", field("Name of the collection", nameBox)), h("fieldset", reading.element)];
  const freeze = (isFrozen) => controls.forEach((part) => (part.disabled = isFrozen));

  function send(options, doing, signal, tell, onProgress) {
    const onSent = (sent, total) =>
      sent < total ? tell(`Sending the file: ${percent(sent / total)}`, sent / total) : tell(`${doing}…`);
    return asJob(
      (query) => upload(`${collectionPath(name)}/ingest`, files, options, { query, signal, onSent }),
      onProgress,
    );
  }

  function dryRun() {
    place.show("Reading the file", async (signal, tell) => {
      const options = reading.options();
      const onProgress = ({ done }) => done && tell(`Reading the file: ${counted(done, "object")} so far`);
      const report = await send({ ...options, dry_run: true }, "Reading the file", signal, tell, onProgress);
      reading.showColumns(report.columns);
      const start = button(
        report.created ? "Load it" : `Add it to ${report.collection}`,
        () => load(options, objectsIn(report)),
        ".main",
      );
      const title = report.created
        ? "This is how it will be read"
        : `This will be added to ${report.collection}, which exists`;
      const notes = report.notes.map((cause, at) => causeInPageWords({ cause, options: report.note_options[at] }));
      return h("section.card.stack", h("h2", title), summary(report), notices(notes), start);
    });
  }

  function load(options, total) {
    // The old preview stays in view during a new dry run, and must not be acted on.
    if (place.element.getAttribute("aria-busy") === "true") return;
    place.show("Loading", async (signal, tell) => {
      const onProgress = ({ done }) =>
        done < total
          ? tell(`Loading: ${number(done)} of ${counted(total, "object")}`, done / total)
          : tell(`Storing ${counted(total, "object")}…`);
      freeze(true);
      const report = await send(options, "Loading", signal, tell, onProgress).finally(() => freeze(false));
      const next = (words, screen, kind) =>
        h(`a.button${kind}`, { href: link(screen, { collection: report.collection }) }, words);
      const done = h(
        "section.card.stack.narrow",
        h("h2", `Loaded into ${report.collection}`),
        summary(report),
        h("div.row", next("Find matches", "search", ".main"), next("Look through it", "objects", "")),
      );
      focusOn(fill(whole, done));
    });
  }

  dryRun();
  return h("div.beside.review", h("div.stack.follows", controls[0], place.element), controls[1]);
}

const OUTCOMES = {
  added: "new",
  unchanged: "already there",
  replaced: "replaced",
  merged: "updated",
  skipped: "skipped",
  invalid: "unreadable and left out",
};

const objectsIn = (report) => report.added + report.unchanged + report.replaced + report.merged + report.skipped;

function summary(report) {
  const outcomes = Object.entries(OUTCOMES)
    .filter(([name]) => report[name])
    .map(([name, words]) => `${number(report[name])} ${words}`);
  const some = (names, noun) =>
    names.length > 0 &&
    `${counted(names.length, noun)}: ${names.slice(0, 8).join(", ")}${names.length > 8 ? ", …" : ""}`;
  return facts([
    ["Objects", `${outcomes.join(", ") || "none"}; ${report.key ? `named by ${report.key}` : "numbered from 1"}`],
    ["Compared on", some([...report.asymmetric, ...report.symmetric], "attribute")],
    ["Kept beside", some(report.metadata, "field")],
    ["Not known", report.unknown_cells > 0 && counted(report.unknown_cells, "cell")],
  ]);
}
