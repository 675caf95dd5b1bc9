// Draws a matrix of distances, and tells of the pair under the pointer or the arrow keys.

import { fill, h } from "./dom.js";
import { counted, percent } from "./words.js";

const MOST_NAMED = 40;
const MOST_WITH_VALUES = 10;
const PIXELS = 1200;
const FAR = [244, 249, 249];
const NEAR = [8, 78, 88];
const NOT_COMPARED = "#e8d5b0";
const STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

/** `pairLink(a, b)` gives the address at which two objects are compared. */
export function heatGrid({ keys, distances, measure }, pairLink) {
  const count = keys.length;
  const countsDifferences = measure === "hamming";
  const farthest = distances.reduce((most, row) => Math.max(most, ...row), 1);
  const brief = (distance) => (countsDifferences ? String(Math.round(distance * 100) / 100) : percent(1 - distance));
  const words = (distance) =>
    countsDifferences ? counted(Number(brief(distance)), "difference") : `${brief(distance)} alike`;

  const side = Math.ceil(PIXELS / count);
  const label = "Heat map. The arrow keys move from pair to pair, and Enter compares a pair.";
  const canvas = h("canvas", {
    width: side * count,
    height: side * count,
    tabindex: 0,
    role: "application",
    "aria-label": label,
  });
  const pen = Object.assign(canvas.getContext("2d"), {
    font: `${side / Math.max(4, 7 - count)}px system-ui`,
    textAlign: "center",
    textBaseline: "middle",
  });
  distances.forEach((row, y) =>
    row.forEach((distance, x) => {
      const nearness = 1 - distance / farthest;
      pen.fillStyle =
        distance == null ? NOT_COMPARED : `rgb(${FAR.map((far, at) => far + nearness * (NEAR[at] - far))})`;
      pen.fillRect(x * side, y * side, side, side);
      if (count > MOST_WITH_VALUES || distance == null) return;
      pen.fillStyle = nearness > 0.65 ? "#fff" : "#000";
      pen.fillText(brief(distance), (x + 0.5) * side, (y + 0.5) * side);
    }),
  );

  const cursor = h("div.cursor", { hidden: true });
  const said = h(
    "p.pair",
    { role: "status" },
    h("small", "Point at a square, or use the arrow keys, to see its pair. Alike objects stand together."),
  );
  let at = [0, 0];
  function point(...place) {
    const [row, column] = (at = place.map((index) => Math.max(0, Math.min(count - 1, index))));
    Object.assign(cursor.style, {
      top: `${(100 * row) / count}%`,
      left: `${(100 * column) / count}%`,
      width: `${100 / count}%`,
    });
    cursor.hidden = false;
    const [a, b, distance] = [keys[row], keys[column], distances[row][column]];
    const verdict = distance == null ? "too little is known to compare them" : words(distance);
    fill(said, h("a", { href: pairLink(a, b) }, `${a} and ${b}`), `: ${verdict}`);
  }
  const follow = ({ offsetX, offsetY }) =>
    point(...[offsetY, offsetX].map((offset) => Math.floor((offset / canvas.clientWidth) * count)));
  const open = () => (location.hash = pairLink(keys[at[0]], keys[at[1]]));
  canvas.addEventListener("pointermove", follow);
  canvas.addEventListener("pointerdown", follow);
  // A finger cannot hover, so its tap only shows the pair.
  canvas.addEventListener("pointerup", ({ pointerType, button }) => pointerType === "mouse" && button === 0 && open());
  canvas.addEventListener("keydown", (event) => {
    if (event.key === "Enter") open();
    if (!STEPS[event.key]) return;
    event.preventDefault();
    point(...STEPS[event.key].map((step, axis) => at[axis] + step));
  });

  const names = (kind) =>
    count <= MOST_NAMED &&
    h(
      `div.names.${kind}`,
      { "aria-hidden": true },
      keys.map((key) => h("div", h("span", { title: key }, key))),
    );
  const ramp = h("span.ramp");
  ramp.style.background = `linear-gradient(to right, rgb(${FAR}), rgb(${NEAR}))`;
  const grid = h("div.heat-grid", names("of-rows"), h("div.squares", canvas, cursor), names("of-columns"));
  grid.style.setProperty("--count", count);
  const hasGaps = distances.some((row) => row.includes(null));
  return [
    said,
    grid,
    h("p.row.hint", words(farthest), ramp, words(0), hasGaps && h("span", "(Sand colour: too little is known.)")),
  ];
}
