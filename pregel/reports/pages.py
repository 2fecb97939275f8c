"""HTML from templates. Everything is escaped except the charts, and a page refers to nothing outside itself."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import jinja2
from markupsafe import Markup

from pregel import datasets
from pregel.reports import charts, comparison, units
from pregel.reports.charts import BLUE, GREEN, ORANGE, Line
from pregel.reports.comparison import COLUMNS, COMPILED, INTERPRETED, MAPREDUCE, Comparison
from pregel.reports.recorder import Record

_COLOURS = {MAPREDUCE: ORANGE, INTERPRETED: BLUE, COMPILED: GREEN}
# The columns often have equal figures. Each line lets the one under it show.
_STROKES = {MAPREDUCE: (4.6, False), INTERPRETED: (2.4, False), COMPILED: (2.4, True)}


class Chart(NamedTuple):
    title: str
    svg: Markup
    legend: dict[str, str] = {}


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        show.__name__: show for show in (units.size, units.duration, units.number, units.amount, units.speed)
    }
    return environment


def encode(page: str) -> bytes:
    return page.encode(errors="backslashreplace")  # a file's name may not be Unicode


def save(page: str, path: str | os.PathLike[str]) -> None:
    with datasets.atomic(Path(path)) as file:
        file.write(encode(page))


def comparison_page(compared: Comparison) -> str:
    def by_iteration(title: str, *figures: str) -> Chart:
        series = [
            Line([sum(step[f] for f in figures) for step in steps], _COLOURS[column], *_STROKES[column])
            for column, steps in compared.steps.items()
        ]
        show = comparison.FIGURES[figures[0]].show
        svg = charts.lines(series, units.amount if show is units.number else show, "iteration", figures == ("seconds",))
        return Chart(title, svg)

    seconds = [compared.totals.get(column, {}).get("seconds") for column in COLUMNS]
    texts = [comparison.DOES_NOT_COMPILE if value is None else units.duration(value) for value in seconds]
    drawn = [
        Chart("Time for all iterations", charts.bars(COLUMNS, [s or 0 for s in seconds], texts, [*_COLOURS.values()])),
        by_iteration("Time per iteration (log scale)", "seconds"),
        by_iteration("Active vertices", "active"),
        by_iteration("Records shuffled", "records_shuffled"),
        by_iteration("Bytes shuffled", "bytes_shuffled"),
        by_iteration("Disk traffic, read and written", "bytes_read", "bytes_written"),
    ]
    return (
        _templates()
        .get_template("comparison.html")
        .render(
            compared=compared,
            stats=compared.stats,
            charts=drawn,
            colours=_COLOURS,
            figures=comparison.FIGURES,
            labels=comparison.TOTALS,
            totals=[row for row in compared.rows() if row.iteration is None],
            from_bsp=compared.gain(MAPREDUCE, INTERPRETED),
            from_compiling=compared.gain(INTERPRETED, COMPILED),
            disk=[compared.totals[c]["bytes_read"] + compared.totals[c]["bytes_written"] for c in COLUMNS[:2]],
        )
    )


def run_charts(record: Record) -> list[Chart]:
    if not (steps := record.steps):
        return []

    def chart(title: str, show: Callable[[float], str], **series: list[float]) -> Chart:
        legend = dict(zip(series, (BLUE, ORANGE), strict=False))
        drawn = [Line(values, legend[name]) for name, values in series.items()]
        svg = charts.lines(drawn, show, "superstep", first=steps[0]["superstep"])
        return Chart(title, svg, legend if len(legend) > 1 else {})

    def column(name: str) -> list[float]:
        return [step[name] for step in steps]

    def mean(name: str) -> list[float]:
        return [sum(step[name]) / len(step[name]) for step in steps]

    return [
        chart("Active vertices", units.amount, active=column("active")),
        chart("Messages", units.amount, messages=column("messages")),
        chart("Bytes", units.size, sent=column("bytes_sent"), spilled=column("bytes_spilled")),
        chart("Time per superstep", units.duration, seconds=column("seconds")),
        chart("Mean worker", units.duration, compute=mean("compute_seconds"), wait=mean("wait_seconds")),
        chart("Memory of the largest worker", units.size, memory=[max(step["memory"]) for step in steps]),
    ]


def run_page(record: Record, drawn: list[Chart], live: bool = False) -> str:
    return _templates().get_template("run.html").render(run=record, charts=drawn, live=live)
