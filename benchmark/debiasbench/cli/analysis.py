"""The commands that analyse a user's partly labelled table."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import debiasbench
from debiasbench.cli.options import (
    Format,
    FormatOption,
    Methods,
    Plugins,
    Settings,
    file_options,
    label_options,
    lists_by_name,
    model_options,
    sharing,
)
from debiasbench.cli.output import show
from debiasbench.core.defaults import CORRECTIONS
from debiasbench.core.errors import InputError, once_each

Plot = Annotated[Path | None, Option(metavar="FILE", help="Also write the plot, as .png, .pdf or .svg.")]
Page = Annotated[Path | None, Option(metavar="FILE.html", help="Also write one page to hand to a co-author.")]
By = Annotated[
    list[str] | None, Option(metavar="COL[:PERIOD]", help="Group by a column, or by date:month and such. Repeatable.")
]
Hypotheses = Annotated[list[str] | None, Option(metavar="TEXT", help="A contrast, as in 'a - b = 0'. Repeatable.")]


def inference_options(
    intervals: Annotated[
        str, Option(metavar="guarded|published", help="Allow for errors that the expert rows lack, or not.")
    ] = "guarded",
    alpha: Annotated[float, Option(metavar="P", help="Intervals have level 1 − alpha.")] = 0.05,
    seed: Annotated[int, Option(metavar="N", help="Seeds the cross-fitting.")] = 0,
) -> Settings:
    return {"intervals": intervals, "alpha": alpha, "seed": seed}


@sharing(file_options, model_options, label_options, inference_options)
def estimate(
    settings: Settings,
    method: Methods = None,
    plugin: Plugins = None,
    quantity: Annotated[
        str, Option(metavar="ratios|effects|predictions", help="Odds or rate ratios, marginal effects or predictions.")
    ] = "coefficients",
    by: By = None,
    at: Annotated[
        list[str] | None, Option(metavar="COL=V,V…", help="Set a variable to each of these values. Repeatable.")
    ] = None,
    hypothesis: Hypotheses = None,
    term: Annotated[list[str] | None, Option(metavar="NAME", help="Show this term or variable. Repeatable.")] = None,
    plot: Plot = None,
    report: Page = None,
    form: FormatOption = Format.table,
) -> None:
    """Correct your regression for the LLM's errors."""
    asked = {"by": by or (), "at": lists_by_name(at, "--at takes COL=V,V…, as in age=30,60"), "terms": term or ()}
    settings |= {"quantity": quantity, "hypotheses": hypothesis or (), **asked}
    _present(debiasbench.estimate(methods=method, plugins=plugin or (), **settings), form, plot, report)


@sharing(file_options, label_options, inference_options)
def shares(
    settings: Settings,
    by: By = None,
    differences: Annotated[bool, Option("--differences", help="Add each group's difference from the first.")] = False,
    hypothesis: Hypotheses = None,
    method: Methods = None,
    plugin: Plugins = None,
    plot: Plot = None,
    report: Page = None,
    form: FormatOption = Format.table,
) -> None:
    """Correct the share of every class, overall, by groups or over time."""
    settings |= {"by": by or (), "differences": differences, "hypotheses": hypothesis or ()}
    _present(debiasbench.shares(methods=method, plugins=plugin or (), **settings), form, plot, report)


@sharing(file_options, model_options, label_options, inference_options)
def diagnose(settings: Settings, plugin: Plugins = None, plot: Plot = None, form: FormatOption = Format.table) -> None:
    """Show how each annotator errs, and what that does to your regression."""
    _present(debiasbench.diagnose(plugins=plugin or (), **settings), form, plot)


def planning_options(
    method: Annotated[
        str, Option(metavar="NAME[:KEY=VALUE,…]", help="dsl, ppi++, stacked, expert-only or a plug-in.")
    ] = CORRECTIONS[0],
    term: Annotated[
        list[str] | None, Option(metavar="NAME", help="Plan for this term, and aim at it. Repeatable.")
    ] = None,
    effect: Annotated[
        list[str] | None, Option(metavar="TERM=SIZE", help="The effect to detect. Default: the pilot's estimate.")
    ] = None,
    power: Annotated[float, Option(metavar="P", help="The power to reach.")] = 0.8,
    target_se: Annotated[float | None, Option(metavar="SE", help="A standard error to reach instead.")] = None,
    budget: Annotated[float | None, Option(metavar="AMOUNT", help="What you can spend on more labels.")] = None,
    expert_price: Annotated[float | None, Option(metavar="AMOUNT", help="The price of an expert label.")] = None,
    llm_price: Annotated[float | None, Option(metavar="AMOUNT", help="The price of an LLM label.")] = None,
    max_rows: Annotated[int | None, Option(metavar="N", help="How many texts there are in all.")] = None,
) -> Settings:
    try:
        sizes = [(name, float(size)) for name, _, size in (text.rpartition("=") for text in effect or ())]
    except ValueError:
        raise InputError(f"--effect takes TERM=SIZE, as in age=0.2, not {' '.join(effect or ())!r}.") from None
    money = {"budget": budget, "expert_price": expert_price, "llm_price": llm_price, "max_rows": max_rows}
    targets = {"terms": term or (), "effects": once_each(sizes, "--effect"), "power": power, "target_se": target_se}
    return {"method": method, **targets, **money}


def round_options(
    select: Annotated[int | None, Option(metavar="K", help="Draw about K rows to label next.")] = None,
    design: Annotated[
        str | None, Option(metavar="NAME[:KEY=VALUE,…]", help="optimal (the default), stratified, uniform or active.")
    ] = None,
    show: Annotated[list[str] | None, Option(metavar="COL", help="A column that coders see. Repeatable.")] = None,
    classes: Annotated[
        list[str] | None, Option(metavar="[GOLD=]CLASS,…", help="What coders choose from. Default: the answers given.")
    ] = None,
) -> Settings:
    named = once_each((text.rpartition("=")[::2] for text in classes or ()), "--classes")
    listed = {name: [own.strip() for own in text.split(",")] for name, text in named.items()}
    return {"select": select, "design": design, "show": show or (), "classes": listed.get("", listed)}


@sharing(file_options, model_options, label_options, planning_options, round_options, inference_options)
def plan(
    settings: Settings,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Where --select writes without --labelling. Default: DATA-next.csv.")
    ] = None,
    plugin: Plugins = None,
    plot: Plot = None,
    form: FormatOption = Format.table,
) -> None:
    """Choose the rows to label next, and project what more labels would buy."""
    if settings["select"] is not None and not settings["labelling"]:
        out = out or Path(f"{Path(settings['data']).stem}-next.csv")
    _present(debiasbench.plan(out=out, plugins=plugin or (), **settings), form, plot)


def _present(report: Any, form: Format, plot: Path | None, page: Path | None = None) -> None:
    """Files come first, so that a command that fails prints no result."""
    if plot:
        report.plot(plot)
    if page:
        report.report(page)
    show(report, form)


def example(
    path: Annotated[Path | None, Argument(help="The CSV file to write. Default: simulated.csv, or NAME.csv.")] = None,
    dataset: Annotated[str | None, Option(metavar="NAME[:KEY=VALUE,…]", help="A data set from `list` instead.")] = None,
) -> None:
    """Write a simulated table, or a built-in data set, to try the other commands on."""
    debiasbench.example(path or f"{(dataset or 'simulated').partition(':')[0]}.csv", dataset)
