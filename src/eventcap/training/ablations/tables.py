"""The ablations' results as Markdown, CSV and a plot, beside the paper's figures."""

import csv
import io
import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from eventcap.core.outputs import OutputKind
from eventcap.core.progress import log
from eventcap.training.ablations.rows import METRICS, TITLES, Row

FOOTNOTE = (
    "The last two rows split the videos by their true number of events. The paper's figures for them disagree with "
    "its own total: its recall on all videos (14.50) is above that of both parts, and its precision implies that over "
    "a quarter of the videos have at most 3 events, where 38 of 280 do."
)
PLOT_INCHES = (13, 6.5)
PLOT_DPI = 110


def _is_own_plot(content: bytes) -> bool:
    size = struct.pack(">II", *(round(PLOT_DPI * inches) for inches in PLOT_INCHES))
    return b"IHDR" + size in content[:32] and b"Software\0Matplotlib" in content[:256]


TABLE_FILES = {
    "tables.md": OutputKind(lambda text: text.startswith(b"Measured on ") and text.endswith(f"{FOOTNOTE}\n".encode())),
    "tables.csv": OutputKind(lambda text: bool(re.match(rb"table,row,run,videos,seeds,.*_paper\r\n", text))),
    "tables.png": OutputKind(_is_own_plot),
}


@dataclass(frozen=True)
class RowResult:
    row: Row
    videos: int
    scores: np.ndarray  # (seeds, metrics); no seeds if no video has the row's number of events


def write_tables(results: Sequence[RowResult], out: Path, source: str) -> str:
    """Write tables.md, tables.csv and tables.png, and return the Markdown. `source` names what was scored."""
    markdown = _markdown(results, source)
    contents: dict[str, str | bytes] = {"tables.md": markdown, "tables.csv": _csv(results)}
    if find_spec("matplotlib"):
        contents["tables.png"] = _plot(results)
    else:
        log.warning("tables.png needs matplotlib. Install it, and run the same command again.")
    for name, content in contents.items():
        TABLE_FILES[name].write(out / name, content)
    return markdown


def _mean_and_deviation(result: RowResult) -> tuple[np.ndarray, np.ndarray]:
    """NaN stands for what cannot be known: a score of no videos, or the deviation of one seed."""
    unknown = np.full(len(METRICS), np.nan)
    seeds = len(result.scores)
    return result.scores.mean(0) if seeds else unknown, result.scores.std(0, ddof=1) if seeds > 1 else unknown


def _shown(value: float, prefix: str = "") -> str:
    return "" if np.isnan(value) else f"{prefix}{value:.2f}"


def _markdown(results: Sequence[RowResult], source: str) -> str:
    lines = [
        f"Measured on {source}: the mean ± standard deviation of {len(results[0].scores)} seed(s).",
        "In brackets is what the paper reports on YouMakeup's validation set with its own features.",
    ]
    for table, title in TITLES.items():
        lines += ["", f"## Table {table}: {title}", "", f"| Row | Videos | {' | '.join(METRICS.values())} |"]
        lines.append("|---" + "|--:" * (1 + len(METRICS)) + "|")
        for result in (result for result in results if result.row.table == table):
            figures = zip(*_mean_and_deviation(result), result.row.reported, strict=True)
            cells = [f"{_shown(mean) or '–'}{_shown(spread, ' ± ')} ({paper:.2f})" for mean, spread, paper in figures]
            lines.append(f"| {result.row.name} | {result.videos} | {' | '.join(cells)} |")
    return "\n".join([*lines, "", FOOTNOTE, ""])


def _csv(results: Sequence[RowResult]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    columns = [f"{metric}{part}" for part in ("", "_deviation", "_paper") for metric in METRICS]
    writer.writerow(["table", "row", "run", "videos", "seeds", *columns])
    for result in results:
        row = result.row
        figures = np.concatenate([*_mean_and_deviation(result), row.reported])
        writer.writerow([row.table, row.name, row.run, result.videos, len(result.scores), *map(_shown, figures)])
    return text.getvalue()


def _plot(results: Sequence[RowResult]) -> bytes:
    from matplotlib.figure import Figure

    figure = Figure(figsize=PLOT_INCHES, layout="constrained")
    places = [index + result.row.table / 2 for index, result in enumerate(results)]
    means, deviations = np.array([_mean_and_deviation(result) for result in results]).transpose(1, 2, 0)
    for column, (axes, metric) in enumerate(zip(figure.subplots(1, len(METRICS), sharey=True), METRICS, strict=True)):
        measured = axes.barh(places, means[column], color="#7aa6d6")
        axes.errorbar(means[column], places, xerr=deviations[column], fmt="none", color="#1d3b5c")
        reported = axes.scatter([result.row.reported[column] for result in results], places, color="#c2410c", zorder=3)
        axes.set_title(metric)
        axes.spines[["top", "right"]].set_visible(False)
    axes.set_yticks(places, [f"Table {result.row.table}: {result.row.name}" for result in results])
    axes.invert_yaxis()
    figure.legend(
        [measured, reported], ["Measured here", "The paper, on YouMakeup"], loc="outside lower center", ncols=2
    )
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=PLOT_DPI)
    return picture.getvalue()
