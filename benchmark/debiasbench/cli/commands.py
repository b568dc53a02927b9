"""The commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

import debiasbench
from debiasbench.cli import analysis
from debiasbench.cli.annotate import annotate
from debiasbench.cli.options import (
    Format,
    FormatOption,
    Plugins,
    Settings,
    TrackingExperiment,
    TrackingUri,
    TrackValues,
    file_options,
    label_options,
    model_options,
    run_options,
    sharing,
)
from debiasbench.cli.output import show

app = Typer(
    help="Benchmark and apply methods that correct regressions on LLM labels.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.command()
@sharing(run_options)
def run(
    settings: Settings,
    config: Annotated[str, Argument(help="A YAML file, or a built-in config.")] = "quickstart",
    form: FormatOption = Format.table,
) -> None:
    """Run a benchmark, log it to MLflow and render its leaderboard."""
    show(debiasbench.run(config, **settings), form)


@app.command()
@sharing(file_options, model_options, label_options, run_options)
def compare(
    settings: Settings,
    expert: Annotated[
        list[int] | None,
        Option(metavar="N", help="Run only this many expert labels, at full size. Repeatable."),
    ] = None,
    form: FormatOption = Format.table,
) -> None:
    """Run the benchmark on your own table."""
    show(debiasbench.compare(experts=expert or (), **settings), form)


for command in (analysis.estimate, analysis.shares, analysis.diagnose, analysis.plan, annotate, analysis.example):
    app.command()(command)


@app.command()
def leaderboard(
    results: Annotated[list[Path], Argument(help="Folders that `run` or `compare` wrote.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Default: the folder itself, or results/merged for several.")
    ] = None,
    form: FormatOption = Format.table,
) -> None:
    """Render stored results, merging several folders."""
    show(debiasbench.leaderboard(*results, out=out), form)


@app.command()
def log(
    results: Annotated[Path, Argument(help="A folder that `run` or `compare` wrote.")],
    tracking_uri: TrackingUri = None,
    tracking_experiment: TrackingExperiment = None,
    track_values: TrackValues = False,
) -> None:
    """Send stored results to MLflow."""
    debiasbench.log(
        results, tracking_uri=tracking_uri, tracking_experiment=tracking_experiment, track_values=track_values
    )


@app.command()
def verify(
    results: Annotated[Path, Argument(help="A results folder, such as the published leaderboard.")],
    cells: Annotated[int, Option(metavar="N", min=0, help="How many cells to compute again for each method.")] = 1,
    plugin: Plugins = None,
    data: Annotated[str | None, Option(metavar="FILE", help="Your own table, if it is not where it was.")] = None,
) -> None:
    """Check that stored results match their pages and can be computed again. Exits 1 if not."""
    problems = debiasbench.verify(results, cells=cells, plugins=plugin or (), data=data)
    print("\n".join(problems) or "The pages match the results, and no problem was found.")
    raise Exit(1 if problems else 0)


@app.command()
def check(
    subjects: Annotated[list[str], Argument(metavar="NAME_OR_FILE", help="Adapters, or Python files.")],
    plugin: Plugins = None,
    form: FormatOption = Format.table,
) -> None:
    """Run the conformance checks on a method, data set, model or sampler. Exits 1 if one fails."""
    checks = debiasbench.check(*subjects, plugins=plugin or ())
    show(checks, form)
    raise Exit(0 if checks.passed else 1)


@app.command("list")
def catalogue(plugin: Plugins = None, form: FormatOption = Format.table) -> None:
    """List the methods, data sets, models, samplers and built-in configs."""
    show(debiasbench.list(plugins=plugin or ()), form)
