// Shows the screen that the address names.

import { go, here } from "./address.js";
import { get } from "./api.js";
import { openCollection } from "./collection.js";
import { fill, h } from "./parts/dom.js";
import { acceptDrops } from "./parts/drop.js";
import { answerPlace, empty, failed, focusOn } from "./parts/states.js";
import { counted } from "./parts/words.js";
import { attributeScreen, attributesScreen } from "./screens/attributes.js";
import { compareScreen } from "./screens/compare.js";
import { groupsScreen } from "./screens/groups.js";
import { heatMapScreen } from "./screens/heat-map.js";
import { homeScreen } from "./screens/home.js";
import { loadScreen } from "./screens/load.js";
import { objectScreen, objectsScreen } from "./screens/objects.js";
import { searchScreen } from "./screens/search.js";

const TABS = new Map([
  ["search", "Find matches"],
  ["compare", "Compare"],
  ["objects", "Objects"],
  ["attributes", "Attributes"],
  ["groups", "Duplicates"],
  ["heat-map", "Heat map"],
]);
// Each screen of a collection, and the tab under which it stands.
const SCREENS = new Map([
  ["search", [searchScreen, "search"]],
  ["compare", [compareScreen, "compare"]],
  ["objects", [objectsScreen, "objects"]],
  ["object", [objectScreen, "objects"]],
  ["attributes", [attributesScreen, "attributes"]],
  ["attribute", [attributeScreen, "attributes"]],
  ["groups", [groupsScreen, "groups"]],
  ["heat-map", [heatMapScreen, "heat-map"]],
]);

const main = document.querySelector("main");
const toCollections = () => h("a.button", { href: "#" }, "See the collections");
const place = answerPlace(new AbortController().signal, (error, retry) => failed(error, retry, toCollections()));
let about;

/** A screen gets the address's `params`, what the service is `about`, and a signal that tells when the user is `leaving`. */
async function screenFor({ screen, params }, leaving) {
  if (!about) {
    about = await get("about", {}, leaving);
    document.querySelector("#read-only").hidden = !about.read_only;
    document.querySelector("#add-file").hidden = about.read_only;
    if (!about.read_only) acceptDrops(() => here().screen === "load" || go("load"));
  }
  const context = { params, about, leaving };
  document.title = "binsim";
  if (screen === "") return homeScreen(context);
  if (screen === "load") return loadScreen(context);
  if (!SCREENS.has(screen) || !params.get("collection")) {
    return empty("This link leads nowhere", "It may have been cut short when it was copied.", toCollections());
  }
  const [draw, tab] = SCREENS.get(screen);
  const collection = await openCollection(params.get("collection"), leaving);
  document.title = `${TABS.get(tab)} · ${collection.name} · binsim`;
  const tabs = [...TABS].map(([name, words]) =>
    h("a", { href: collection.link(name), "aria-current": name === tab ? "page" : null }, words),
  );
  return [
    h(
      "div.row.words",
      h("h1", collection.name),
      h("small", `${counted(collection.objects, "object")}, ${counted(collection.attributes, "attribute")}`),
    ),
    h("nav.tabs", { "aria-label": "This collection" }, tabs),
    collection.objects || tab === "objects" ? await draw({ ...context, collection }) : nothingYet(collection),
  ];
}

function nothingYet(collection) {
  const add = !about.read_only && h("a.button.main", { href: collection.link("load") }, "Add a file to it");
  return empty("This collection is empty", "It has no objects to compare yet.", add);
}

async function showScreen() {
  await place.show("Opening", (leaving) => screenFor(here(), leaving));
  scrollTo(0, 0);
  focusOn(main);
}

fill(main, place.element);
addEventListener("hashchange", showScreen);
showScreen();
