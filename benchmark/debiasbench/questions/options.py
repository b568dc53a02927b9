"""The options that put a question to a user's table. Every command that reads one takes them, and so does a config."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator

from debiasbench.core.errors import once_each
from debiasbench.core.flag_texts import read_lists, read_pairs
from debiasbench.core.notes import spell
from debiasbench.core.options import ADAPTER, AS_TEXT, JOINED_BY_PLUS, AdapterSpec, ColumnRole, Option, Texts
from debiasbench.inputs.options import FILE, FileOptions

Quantity = Literal["coefficients", "ratios", "effects", "predictions"]

EVERY_LABEL = ""  # The key of classes that were given without a label's name.

# The panels in --help.
QUESTION = "Question"
LABELS = "Labels"
EXPERIMENT = "Experiment"


def distinct_names(names: Iterable[str]) -> tuple[str, ...]:
    """Each name once, whatever its case."""
    return tuple({name.casefold(): name for name in names}.values())


def _recoding_as_text(recode: object) -> object:
    if not isinstance(recode, Mapping):
        return recode
    return {spell(answer): "" if meant is None else spell(meant) for answer, meant in recode.items()}


def _cells_as_text(cells: object) -> list[str]:
    return list(map(spell, cells if isinstance(cells, list | tuple) else [cells]))


def _reference_as_text(reference: object) -> str:
    if isinstance(reference, Mapping):
        return ",".join(f"{variable}={spell(first)}" for variable, first in reference.items())
    return spell(reference)


def _read_by_label(texts: Sequence[str], option: Option) -> dict[str, list[str]]:
    """Read `[GOLD=]ITEM,ITEM`. An equals sign after a comma, or as in >=5, belongs to an item."""
    pairs = []
    for text in texts:
        label = re.match(r"([^,=<>]+)=", text)
        pairs.append((label[1].strip(), text[label.end() :]) if label else (EVERY_LABEL, text))
    return {label: list(map(str.strip, text.split(","))) for label, text in once_each(pairs, option.flag).items()}


def _by_label(given: object) -> object:
    if isinstance(given, Mapping):
        return given
    return {EVERY_LABEL: given} if given else {}


def _tables_to_join(tables: object) -> list[object]:
    """One table stands for a list of one. A path becomes text, as results store it."""
    listed = tables if isinstance(tables, list | tuple) else [tables]
    return [str(table) if isinstance(table, Path) else table for table in listed]


class TableOptions(FileOptions):
    # Columns are read in the order of these fields, and a stored run's checksum of its table depends on that order.
    formula: Annotated[
        str, Option("The regression, with the experts' columns: 'offensive ~ age + C(party)'.", "TEXT", QUESTION)
    ]
    labels: Annotated[
        dict[str, Texts],
        Option(
            "A variable that experts label, and its annotators.",
            "GOLD=LLM[,LLM…]",
            QUESTION,
            flag="--label",
            role=ColumnRole.VALUES,
            read=read_lists,
            example="offensive=gpt4",
            python='{"offensive": ["gpt4", "llama"]}',
        ),
    ] = {}
    model: Annotated[
        AdapterSpec | None,
        Option("linear, logit or another from `list`. Default: from the outcome.", ADAPTER, QUESTION),
    ] = None
    subset: Annotated[
        str | None, Option("Only the rows where this holds, as in \"topic == 'economy'\".", "EXPRESSION", QUESTION)
    ] = None
    classes: Annotated[
        dict[str, tuple[Any, ...]],
        BeforeValidator(_by_label),
        Option(
            "What experts choose from. Default: the answers given.",
            "[GOLD=]CLASS,…",
            LABELS,
            read=_read_by_label,
            python='["no", "yes"], or by label',
        ),
    ] = {}
    scale: Annotated[
        dict[str, tuple[float, float]],
        BeforeValidator(_by_label),
        Option(
            "The ends of the experts' scale.",
            "[GOLD=]LOW,HIGH",
            LABELS,
            read=_read_by_label,
            python="(1, 5), or by label",
        ),
    ] = {}
    missing: Annotated[
        Texts, BeforeValidator(_cells_as_text), Option("An expert's cell that means 'unlabelled'.", "VALUE", LABELS)
    ] = ()
    recode: Annotated[
        dict[str, str],
        BeforeValidator(_recoding_as_text),
        Option(
            "Map experts' and annotators' answers to classes.",
            "ANSWER=CLASS,…",
            LABELS,
            read=read_pairs,
            python='{"polite": "no"}',
        ),
    ] = {}
    reference: Annotated[
        str | None, BeforeValidator(_reference_as_text), Option("The class coded 0.", "[VARIABLE=]CLASS", LABELS)
    ] = None
    confidence: Annotated[
        dict[str, str],
        Option(
            "The column with an annotator's confidence.",
            "LLM=COL",
            LABELS,
            role=ColumnRole.NUMBERS,
            read=read_pairs,
            python='{"gpt4": "gpt4_confidence"}',
        ),
    ] = {}
    scores: Annotated[
        tuple[str, ...],
        JOINED_BY_PLUS,
        Option("An LLM prediction to use as a trial's covariate.", "COL", EXPERIMENT, "--score", ColumnRole.NUMBERS),
    ] = ()
    strata: Annotated[
        Texts,
        Option("Experts labelled at random within each value of this column.", "COL", LABELS, role=ColumnRole.VALUES),
    ] = ()
    cluster: Annotated[
        Texts,
        AfterValidator(distinct_names),
        Option("Cluster the standard errors by this column, or by two.", "COL", QUESTION, role=ColumnRole.CODES),
    ] = ()
    probability: Annotated[
        str | None,
        Option("Each row's probability of being labelled. Default: all equal.", "COL", LABELS, role=ColumnRole.NUMBERS),
    ] = None
    treatment: Annotated[
        str | None, Option("A trial's assignment: 1 treated, 0 control.", "COL", EXPERIMENT, role=ColumnRole.NUMBERS)
    ] = None
    treatment_probability: Annotated[float | None, Option("The probability of being treated.", "P", EXPERIMENT)] = None
    weights: Annotated[str | None, Option("The rows' survey weights.", "COL", QUESTION, role=ColumnRole.NUMBERS)] = None
    unit: Annotated[
        str | None,
        Option(
            "One observation for each value, with mean(label) in the formula.", "COL", QUESTION, role=ColumnRole.CODES
        ),
    ] = None

    # These say where the documents and the experts' labels are. They are no part of the analysis, so have no role.
    id: Annotated[str | None, Option("Documents' ids. Rows that share one are one document.", "COL", LABELS)] = None
    join: Annotated[
        tuple[Any, ...], BeforeValidator(_tables_to_join), Option("A further table, matched by the ids.", "FILE", FILE)
    ] = ()
    coders: Annotated[
        dict[str, Texts],
        Option(
            "Gold from several coders' columns.",
            "GOLD=COL,COL…",
            LABELS,
            read=read_lists,
            example="offensive=first,second",
            python='{"offensive": ["first", "second"]}',
        ),
    ] = {}
    coder_names: Annotated[
        Texts, Option("A coder's name. Each gets a sheet in the labelling folder.", "NAME", LABELS, flag="--coder")
    ] = ()
    labelling: Annotated[
        str | None, AS_TEXT, Option("The folder with the sheets that `plan` writes for coders.", "DIR", LABELS)
    ] = None

    assume_random: Annotated[bool, Option("Skip the check that the expert rows are a random sample.", panel=LABELS)] = (
        False
    )
    assume_clean: Annotated[bool, Option("Skip the search for fillers, codes and shifted labels.", panel=LABELS)] = (
        False
    )
    assume_perfect: Annotated[bool, Option("Accept an annotator that agrees on every expert row.", panel=LABELS)] = (
        False
    )

    @property
    def annotator_columns(self) -> list[str]:
        return [column for columns in self.labels.values() for column in columns]

    @property
    def coder_columns(self) -> list[str]:
        return [column for columns in self.coders.values() for column in columns]

    @property
    def draw_columns(self) -> list[str]:
        """The columns that say how the expert rows were drawn, in lower case, as a labelling folder records them."""
        return [name.casefold() for name in (self.probability, *self.strata) if name]
