"""Draws the benchmark's charts."""

from __future__ import annotations

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from nights import ROWS, Night

COLOURS = ["#0b6bcb", "#5f6b7a", "#98a3b0", "#cbd2da"]


def draw_orders(path: Path, shares: dict[str, dict[str, float]]) -> None:
    """`shares` holds a share of the limit for each order, and within it for each loader."""
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    axes = figure.subplots()
    loaders = list(next(iter(shares.values())))
    width = 0.84 / len(loaders)
    for place, (loader, colour) in enumerate(zip(loaders, COLOURS, strict=True)):
        centres = [order + (place + 0.5) * width - 0.42 for order in range(len(shares))]
        heights = [100 * by_loader[loader] for by_loader in shares.values()]
        axes.bar_label(axes.bar(centres, heights, width, label=loader, color=colour), fmt="%.0f")
    axes.set_xticks(range(len(shares)), list(shares))
    axes.set_ylim(0, 108)
    axes.set_ylabel("% of the table's limit")
    axes.set_title("Load speed on a model table, not on AWS")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=len(loaders), frameon=False)
    save(figure, path)


def draw_night(path: Path, nights: dict[str, Night]) -> None:
    figure = Figure(figsize=(8, 2.4), layout="constrained")
    cost, time = figure.subplots(1, 2, sharey=True)
    cents = [100 * night.dollars for night in nights.values()]
    cost.bar_label(cost.barh(list(nights), cents, color=COLOURS), fmt="%.2f", padding=3)
    seconds = [night.seconds or 0 for night in nights.values()]
    labels = [f"{it:.1f}" if it else "not run" for it in seconds]
    time.bar_label(time.barh(list(nights), seconds, color=COLOURS), labels, padding=3)
    cost.invert_yaxis()
    for axes, unit in ((cost, "US cents, at on-demand prices"), (time, "Seconds, on a model table")):
        axes.set_xlabel(unit)
        axes.margins(x=0.12)
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(f"A second night of {ROWS:,} items, with 1% changed and 0.25% gone")
    save(figure, path)


def save(figure: Figure, path: Path) -> None:
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "riffle"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
