"""Writes the recorded results into docs/benchmarks.md, with its chart."""

import json
import re
from pathlib import Path

from benchmarks.harness import cells

RESULTS = Path(__file__).with_name("results.json")
PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
HEADER = "| Data | Task | binsim | Compared with | Times faster | Goal |\n|---|---|--:|---|--:|--:|"
NOTES_HEADER = "| Data | What | Result |\n|---|---|---|"


def write(sections):
    """`sections` maps each heading to its suites."""
    results = json.loads(RESULTS.read_text())
    parts = ["\n".join(f"- {name}: {fact}" for name, fact in results["facts"].items())]
    ordered = []
    for heading, suites in sections.items():
        rows = [row for suite in suites for row in results["rows"] if row["suite"] == suite]
        ordered += rows
        parts.append(f"### {heading}")
        for header, is_note in ((HEADER, False), (NOTES_HEADER, True)):
            if lines := [f"| {' | '.join(cells(row))} |" for row in rows if ("text" in row) == is_note]:
                parts.append("\n".join([header, *lines]))
    generated = "\n\n".join(["<!-- results -->", *parts, "<!-- end of results -->"])
    PAGE.write_text(
        re.sub(r"<!-- results -->.*<!-- end of results -->", lambda _: generated, PAGE.read_text(), flags=re.S)
    )
    chart([row for row in ordered if row.get("peer_name") == "pgvector"])


def chart(rows):
    from matplotlib.figure import Figure

    rows = sorted(rows, key=lambda row: row["peer"] / row["ours"])
    ratios = [row["peer"] / row["ours"] for row in rows]
    figure = Figure(figsize=(8.5, 1.2 + 0.33 * len(rows)), layout="constrained")
    axes = figure.subplots()
    labels = [f"{row['data']}: {row['task']}".replace("`", "") for row in rows]
    bars = axes.barh(labels, ratios, color=["#2a6f97" if ratio >= 1 else "#b5532a" for ratio in ratios])
    axes.bar_label(bars, [f"{ratio:.{2 + (ratio >= 99.5)}g}×" for ratio in ratios], padding=3)
    axes.axvline(1, color="#444", linewidth=0.8)
    axes.set_xlabel("times faster than pgvector's exact scan")
    axes.spines[["top", "right"]].set_visible(False)
    axes.margins(x=0.08, y=0.02)
    figure.savefig(PAGE.with_suffix(".png"), dpi=110)
