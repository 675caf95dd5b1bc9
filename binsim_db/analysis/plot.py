"""A clustered heat map of distances, with its dendrogram."""

import io
import warnings
from contextlib import suppress
from dataclasses import replace

import numpy as np
from matplotlib import colormaps, font_manager, style
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.cluster.hierarchy import leaves_list

from binsim_db.analysis.marks import Floats, Integers
from binsim_db.analysis.matrix import DistanceMatrix
from binsim_db.analysis.operands import inverse
from binsim_db.core.safe_text import for_terminal

MOST_LABELS = 300  # Past this, only every n-th object is named.
MOST_WITH_VALUES = 12
LONGEST_LABEL = 32
INCHES_PER_LABEL = 0.085
DOTS_PER_INCH = 150
USUAL_FONT = "DejaVu Sans"  # It comes with matplotlib.
# Keys are text, never formulas; an SVG keeps them as text, and is the same on every run.
STYLE = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "binsim"}


def heat_map(matrix: DistanceMatrix, title: str, file_format: str) -> bytes:
    # An SVG holds its text as text, and leaves the choice of fonts to the program that shows it.
    families, lacking = _fonts_for({*title, *"".join(matrix.keys)} if file_format == "png" else set())
    escapes = {ord(character): character.encode("unicode_escape").decode() for character in lacking}
    picture = io.BytesIO()
    with style.context(["default", STYLE, {"font.family": families}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # This concerns only the layout of an SVG.
        _draw(replace(matrix, keys=[key.translate(escapes) for key in matrix.keys]), title.translate(escapes)).savefig(
            picture, format=file_format, dpi=DOTS_PER_INCH, bbox_inches="tight", metadata={"Date": None}
        )
    return picture.getvalue()


def _fonts_for(characters: set[str]) -> tuple[list[str], set[str]]:
    """Installed font families that between them have these characters, and the characters that none of them has.

    matplotlib would draw those as boxes, which makes different keys look the same.
    """
    families = ["sans-serif"]
    lacking = {character for character in characters if not character.isascii()}
    # The "Last Resort" font has a box for every character.
    others = sorted({font.name for font in font_manager.fontManager.ttflist if "Last Resort" not in font.name})
    for family in (USUAL_FONT, *others):
        if not lacking:
            break
        with suppress(OSError, RuntimeError, ValueError):  # A font that is listed may be gone, or unreadable.
            path = font_manager.findfont(font_manager.FontProperties(family=[family]), fallback_to_default=False)
            known = font_manager.get_font(path).get_charmap()
            if found := {character for character in lacking if ord(character) in known}:
                families.append(family)
                lacking -= found
    return families, lacking


def _draw(matrix: DistanceMatrix, title: str) -> Figure:
    count = len(matrix.keys)
    farthest, tree = matrix.farthest, matrix.tree()
    order = leaves_list(tree)
    distances = matrix.square()[np.ix_(order, order)]

    # The side is in inches. Labels and titles reach past the figure, and the tight bounding box takes them in.
    side = max(3.5, min(0.6 * count, 7), INCHES_PER_LABEL * min(count, MOST_LABELS))
    scale = max(1, side / 9)
    figure = Figure((side, side))
    cells = figure.add_axes((0, 0, 1, 1))
    branches = figure.add_axes((0, 1.01, 1, 0.22))
    bar = figure.add_axes((1.03, 0, 0.035, 1))

    image = cells.imshow(
        distances,
        cmap=colormaps["viridis_r"].with_extremes(bad="0.8"),
        vmin=0,
        vmax=farthest,
        interpolation="nearest",
        aspect="auto",
    )
    _label(cells, [matrix.keys[row] for row in order], side)
    if count <= MOST_WITH_VALUES:
        _write_values(cells, distances, farthest)
    _draw_tree(branches, tree, inverse(order), scale)
    branches.set_title(_readable(title, 120), fontsize=13 * scale, pad=12 * scale)

    notes = ["distance"]
    if matrix.directed:
        notes.append("from row to column")
    if np.isnan(distances).any():
        notes.append("(grey: too little known)")
    figure.colorbar(image, cax=bar).set_label(" ".join(notes), fontsize=10 * scale)
    bar.tick_params(labelsize=9 * scale)
    return figure


def _readable(text: str, longest: int) -> str:
    text = for_terminal(text)
    # Keys often differ only at their end.
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"


def _label(cells: Axes, keys: list[str], side: float) -> None:
    positions = range(0, len(keys), -(-len(keys) // MOST_LABELS))
    labels = [_readable(keys[position], LONGEST_LABEL) for position in positions]
    room = 72 * side / len(positions)  # This is in points, of which an inch has 72.
    size = min(11, 0.85 * room)
    upright = max(map(len, labels)) * 0.65 * size < room
    cells.set_xticks(positions, labels, fontsize=size, rotation=0 if upright else 90)
    cells.set_yticks(positions, labels, fontsize=size)
    cells.tick_params(length=0)


def _write_values(cells: Axes, distances: Floats, farthest: float) -> None:
    for (row, column), distance in np.ndenumerate(distances):
        text = "NA" if np.isnan(distance) else f"{round(distance, 2) + 0.0:g}"
        colour = "white" if distance > 0.45 * farthest else "black"
        cells.text(column, row, text, color=colour, ha="center", va="center")


def _draw_tree(axes: Axes, tree: Floats, positions: Integers, scale: float) -> None:
    """Draws the dendrogram. SciPy's own function recurses as deep as the tree, and so fails on long chains."""
    count = len(positions)
    x, height = np.r_[positions, np.zeros(count - 1)], np.r_[np.zeros(count), tree[:, 2]]
    joins = []
    for node, (left, right) in enumerate(tree[:, :2].astype(int), count):
        x[node] = (x[left] + x[right]) / 2
        top = height[node]
        joins.append([(x[left], height[left]), (x[left], top), (x[right], top), (x[right], height[right])])
    axes.add_collection(LineCollection(joins, colors="0.2", linewidths=1.2, clip_on=False))
    axes.set(xlim=(-0.5, count - 0.5), ylim=(0, 1.05 * (height.max() or 1)), xticks=[])
    axes.set_ylabel("average\nlinkage", fontsize=9 * scale)
    axes.yaxis.set_major_locator(MaxNLocator(3))
    axes.tick_params(labelsize=9 * scale)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
