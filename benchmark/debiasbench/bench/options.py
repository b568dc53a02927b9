"""The options of `run`, `compare`, `leaderboard`, `log`, `verify`, `check` and `list`."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import InstanceOf, NonNegativeInt

from debiasbench.core.adapters.adapter import Adapter
from debiasbench.core.errors import InputError
from debiasbench.core.options import (
    ADAPTER,
    AS_TEXT,
    JOINED_BY_PLUS,
    ONE_OR_MORE,
    AdapterSpec,
    Methods,
    Option,
    Options,
    Plugins,
)
from debiasbench.inputs.options import Data
from debiasbench.questions.options import TableOptions

DEFAULT_CONFIG = "quickstart"

# The panels in --help.
_RUN = "Run"
_MLFLOW = "MLflow"

ResultsFolder = Annotated[Path, Option("A folder that `run` or `compare` wrote.", is_positional=True)]


class TrackingOptions(Options):
    tracking_uri: Annotated[
        str | None,
        Option("MLflow store. Default: MLFLOW_TRACKING_URI, or sqlite:///mlflow.db.", "URI", _MLFLOW, is_secret=True),
    ] = None
    tracking_experiment: Annotated[
        str | None, Option("MLflow experiment. Default: MLFLOW_EXPERIMENT_NAME, or the run's name.", "NAME", _MLFLOW)
    ] = None
    track_values: Annotated[
        bool, Option("Also send MLflow what may quote your table, such as the levels in terms.", panel=_MLFLOW)
    ] = False


class ConfigOverrides(Options):
    """Each of these replaces the config's key of the same name, if it is given. The config then checks its value."""

    methods: Methods = ()
    plugins: Plugins = ()
    designs: Annotated[
        tuple[AdapterSpec, ...],
        JOINED_BY_PLUS,
        Option("A sampler of expert rows, from `list`.", ADAPTER, _RUN, "--design"),
    ] = ()
    intervals: Annotated[
        tuple[Any, ...],
        JOINED_BY_PLUS,
        Option("Ours, or each method's own. Default: guarded.", "guarded|published", _RUN),
    ] = ()
    name: Annotated[str | None, AS_TEXT, Option("Of the output folder and the MLflow experiment.", "TEXT", _RUN)] = None
    repetitions: Annotated[int | None, Option("Draws per grid point.", "N", _RUN)] = None
    seed: Annotated[int | None, Option("Seeds every draw. Default: 0.", "N", _RUN)] = None


class BenchmarkOptions(TrackingOptions, ConfigOverrides):
    """What `run` and `compare` share."""

    out: Annotated[Path | None, Option("The output folder. Default: results/NAME.", "DIR", _RUN)] = None
    jobs: Annotated[int | None, Option("Worker processes. Default: one per core.", "N", _RUN)] = None
    scheduler: Annotated[str | None, Option("Run on this Dask scheduler's workers.", "ADDRESS", _RUN)] = None
    tracking: Annotated[bool, Option("Log to MLflow, as by default.", panel=_MLFLOW)] = True

    def check_values(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"--jobs must be at least 1, not {self.jobs}.")

    @property
    def overrides(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ConfigOverrides.model_fields if name in self.model_fields_set}


class RunOptions(BenchmarkOptions):
    config: Annotated[Any, Option("A YAML file, a built-in config or, in Python, a mapping.", is_positional=True)] = (
        DEFAULT_CONFIG
    )


class CompareOptions(BenchmarkOptions, TableOptions):
    data: Data
    experts: Annotated[
        tuple[int, ...], ONE_OR_MORE, Option("Run only this many expert labels, at full size.", "N", flag="--expert")
    ] = ()


class LeaderboardOptions(Options):
    results: Annotated[
        tuple[Path, ...], Option("Folders that `run` or `compare` wrote. Several are merged.", is_positional=True)
    ]
    out: Annotated[
        Path | None, Option("The folder to write. Default: the one given, or results/merged for several.", "DIR")
    ] = None

    def check_values(self) -> None:
        if not self.results:
            raise InputError("Name at least one results folder.")


class LogOptions(TrackingOptions):
    results: ResultsFolder


class VerifyOptions(Options):
    results: ResultsFolder
    cells: Annotated[NonNegativeInt, Option("How many cells to compute again for each method.", "N")] = 1
    plugins: Plugins = ()
    data: Annotated[Any, Option("Your own table, if it is not where it was, or was a DataFrame.", "FILE")] = None


class CheckOptions(Options):
    subjects: Annotated[
        tuple[str | Path | InstanceOf[Adapter], ...],
        Option(
            "Adapters, each as NAME[:KEY=VALUE,…], a Python file or, in Python, an object.",
            "NAME_OR_FILE",
            is_positional=True,
        ),
    ]
    plugins: Plugins = ()


class ListOptions(Options):
    plugins: Plugins = ()
