"""The options of `estimate`, `shares`, `diagnose`, `plan` and `example`."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from debiasbench.core.defaults import RECOMMENDED
from debiasbench.core.errors import InputError, listing, once_each
from debiasbench.core.flag_texts import misuse, read_lists
from debiasbench.core.options import ADAPTER, AdapterSpec, Intervals, Methods, Option, Options, Plugins, Texts, one_of
from debiasbench.inputs.options import Data
from debiasbench.questions.options import Quantity, TableOptions

# The panels in --help.
_PROJECTION = "Projection"
_ROUND = "Next round"

By = Annotated[Texts, Option("Group by a column, or by date:month and such.", "COL[:PERIOD]")]
Hypotheses = Annotated[Texts, Option("A contrast of terms or groups, as in 'a - b = 0'.", "TEXT", flag="--hypothesis")]
SaveTable = Annotated[
    Path | None, Option("Also write the table with its gold, probabilities and rounds, for an archive.", "FILE")
]


class AnalysisOptions(TableOptions):
    """What every analysis of a table takes. `diagnose` takes nothing else."""

    data: Data
    intervals: Annotated[
        Intervals,
        one_of("kind of intervals", Intervals),
        Option("Allow for errors that the expert rows lack, or give each method's own intervals.", "guarded|published"),
    ] = "guarded"
    alpha: Annotated[float, Option("Intervals have level 1 − alpha.", "P")] = 0.05
    seed: Annotated[int, Option("Seeds the cross-fitting, and any draw of rows. Default: 0.", "N")] = 0
    plugins: Plugins = ()

    def check_values(self) -> None:
        if not 0 < self.alpha < 1:
            raise InputError(f"--alpha must lie between 0 and 1, not {self.alpha:g}.")
        if self.coder_names and not (self.labelling or self.join):
            raise InputError(
                "--coder names those whose sheets are in --labelling or --join. For columns, use --coders."
            )


class EstimateOptions(AnalysisOptions):
    methods: Methods = ()
    quantity: Annotated[
        Quantity,
        one_of("quantity", Quantity),
        Option("Odds or rate ratios, marginal effects or predictions.", "ratios|effects|predictions"),
    ] = "coefficients"
    by: By = ()
    at: Annotated[
        dict[str, Any],
        Option(
            "Set a variable to each of these values.",
            "COL=V,V…",
            read=read_lists,
            example="age=30,60",
            python='{"age": [30, 60]}',
        ),
    ] = {}
    hypotheses: Hypotheses = ()
    terms: Annotated[Texts, Option("Show this term or variable. Default: all.", "NAME", flag="--term")] = ()
    save_table: SaveTable = None

    def check_values(self) -> None:
        super().check_values()
        if (self.by or self.at) and self.quantity not in ("effects", "predictions"):
            raise InputError("--by and --at need --quantity effects or --quantity predictions.")
        if [] in self.at.values():
            raise InputError("--at needs a value for each of its variables.")
        if self.hypotheses and self.quantity == "ratios":
            raise InputError("A hypothesis is about coefficients, effects or predictions. Leave out --quantity ratios.")


class SharesOptions(AnalysisOptions):
    omitted = ("formula", "model", "unit", "treatment", "treatment_probability", "scores")

    formula: str = ""
    by: By = ()
    differences: Annotated[bool, Option("Add each group's difference from the first.")] = False
    hypotheses: Hypotheses = ()
    methods: Methods = ()
    save_table: SaveTable = None

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> Self:
        of_regressions = [name for name in cls.omitted if given.get(name)]
        if of_regressions:
            raise InputError(f"shares takes no {listing(of_regressions)}. For a regression, use estimate.")
        return super().read({name: value for name, value in given.items() if name not in cls.omitted})

    def check_values(self) -> None:
        super().check_values()
        if not self.labels or len(self._beside_subset) > 1:
            raise InputError(
                "shares takes one label with its annotators, as in --label topic=gpt4, and any that --subset names."
            )

    @property
    def _beside_subset(self) -> list[str]:
        """The labels that the subset does not name."""
        unquoted = re.sub(r"'[^']*'|\"[^\"]*\"", "", self.subset or "")
        return [name for name in self.labels if not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", unquoted, re.I)]

    @property
    def shared_label(self) -> str:
        """The label whose shares are asked for."""
        return [*self._beside_subset, *self.labels][0]


def _read_effects(texts: Sequence[str], option: Option) -> dict[str, float]:
    sizes = []
    for text in texts:
        term, _, size = text.rpartition("=")
        try:
            sizes.append((term, float(size)))
        except ValueError:
            raise misuse(option, " ".join(texts)) from None
    return once_each(sizes, option.flag)


class PlanOptions(AnalysisOptions):
    method: Annotated[
        AdapterSpec,
        Option("The method to project: stacked, dsl, ppi++, expert-only or a plug-in.", ADAPTER, _PROJECTION),
    ] = RECOMMENDED
    terms: Annotated[
        Texts, Option("Plan for this term, and aim the next labels at it. Default: all.", "NAME", _PROJECTION, "--term")
    ] = ()
    effects: Annotated[
        dict[str, float],
        Option(
            "The effect to detect. Default: the pilot's estimate.",
            "TERM=SIZE",
            _PROJECTION,
            flag="--effect",
            read=_read_effects,
            example="age=0.2",
            python='{"age": 0.2}',
        ),
    ] = {}
    power: Annotated[float, Option("The power to reach.", "P", _PROJECTION)] = 0.8
    target_se: Annotated[float | None, Option("A standard error to reach instead.", "SE", _PROJECTION)] = None
    budget: Annotated[float | None, Option("What you can spend on more labels.", "AMOUNT", _PROJECTION)] = None
    expert_price: Annotated[float | None, Option("The price of an expert label.", "AMOUNT", _PROJECTION)] = None
    llm_price: Annotated[float | None, Option("The price of an LLM label.", "AMOUNT", _PROJECTION)] = None
    max_rows: Annotated[int | None, Option("How many texts there are in all.", "N", _PROJECTION)] = None

    select: Annotated[int | None, Option("Draw about this many rows to label next.", "K", _ROUND)] = None
    design: Annotated[
        AdapterSpec | None,
        Option("Their sampler: optimal (the default), stratified, uniform or active.", ADAPTER, _ROUND),
    ] = None
    show: Annotated[Texts, Option("A column that coders see in their sheet.", "COL", _ROUND)] = ()
    cost: Annotated[str | None, Option("What each row costs to label, such as its length.", "COL", _ROUND)] = None
    overlap: Annotated[
        float | None,
        Option("The share of the rows that every coder gets. Default: as before, or all.", "SHARE", _ROUND),
    ] = None
    resolve: Annotated[
        bool, Option("Write a sheet of the coders' disagreements, whose labels are final.", panel=_ROUND)
    ] = False
    same_rows: Annotated[bool, Option("Ask for a further label on the rows drawn so far.", panel=_ROUND)] = False
    out: Annotated[
        Path | None,
        Option(
            "Without a labelling folder, the table with the drawn rows marked. Default in a shell: DATA-next.csv.",
            "FILE",
            _ROUND,
        ),
    ] = None

    def check_values(self) -> None:
        super().check_values()
        self._check_targets()
        self._check_sheets()
        if self.select is None:
            if self.design or self.cost or self.out or (self.show and not (self.resolve or self.same_rows)):
                raise InputError("--design, --show, --cost and --out are for drawing rows. Add --select K.")
        elif (self.labelling and self.out) or (self.show and not self.labelling):
            raise InputError(
                "--select writes either a sheet, with --labelling and --show, or the whole table, with --out."
            )
        elif self.seed < 0:
            raise InputError(f"--seed cannot be negative, but is {self.seed}.")

    def _check_sheets(self) -> None:
        if sum([self.select is not None, self.resolve, self.same_rows]) > 1:
            raise InputError("--select, --resolve and --same-rows each write their own sheets. Give one at a time.")
        if (self.resolve or self.same_rows or self.overlap is not None) and not self.labelling:
            raise InputError("--resolve, --same-rows and --overlap are about a folder of sheets. Add --labelling DIR.")
        if (self.resolve or self.same_rows) and (self.effects or self.target_se or self.budget):
            raise InputError("--resolve and --same-rows project nothing. Leave out --effect, --target-se and --budget.")
        if self.overlap is not None and self.select is None and not self.same_rows:
            raise InputError("--overlap shares out the rows of a round. Add --select K, or --same-rows.")
        if self.overlap is not None and not 0 <= self.overlap <= 1:
            raise InputError(f"--overlap is a share between 0 and 1, such as 0.2, not {self.overlap:g}.")

    def _check_targets(self) -> None:
        if not self.alpha < self.power < 1:
            raise InputError(f"--power must lie between alpha and 1, not {self.power:g}.")
        if [self.budget, self.expert_price, self.llm_price].count(None) not in (0, 3):
            raise InputError("Splitting a budget takes all of --budget, --expert-price and --llm-price.")
        for name in ("target_se", "budget", "expert_price", "llm_price"):
            amount = getattr(self, name)
            is_free_llm = name == "llm_price" and amount == 0
            if amount is not None and not (0 < amount < math.inf or is_free_llm):
                raise InputError(f"{self.declared()[name].flag} must be positive, not {amount:g}.")


class ExampleOptions(Options):
    path: Annotated[
        Path | None,
        Option("The CSV file to write. Default in a shell: simulated.csv, or NAME.csv.", is_positional=True),
    ] = None
    dataset: Annotated[
        AdapterSpec | None,
        Option("A data set from `list`, with gold on every row. Default: a simulated table.", ADAPTER),
    ] = None

    def check_values(self) -> None:
        if self.path and self.path.suffix != ".csv":
            raise InputError(f"The example is a CSV file, so its name must end in .csv, not {self.path.name!r}.")
