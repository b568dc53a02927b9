"""Both error rates of the checks on labels, for docs/checks.md.

    python scripts/label_checks.py [--tables 200] [--seed 1] [--only FAMILY] [--show]

Each table is read and checked as `estimate` does it, with no flag that declares a scheme or skips a check.
"""

import argparse
from collections import Counter
from collections.abc import Callable
from contextlib import redirect_stderr
from dataclasses import dataclass, field, replace
from functools import cache, partial
from io import StringIO
from typing import Any

import numpy as np
import pandas as pd

from debiasbench import Dataset, InputError, Population
from debiasbench.core.adapters.registry import builtin_registry
from debiasbench.core.seeds import generator
from debiasbench.questions import studies
from debiasbench.questions.table import UserTable

Random = np.random.Generator

WORDS = [
    ["yes", "no", "partly"],
    ["relevant", "off-topic", "irrelevant"],
    ["positive", "negative", "neutral", "mixed"],
    ["polite", "impolite", "unclear"],
    ["economy", "health", "crime", "education", "environment", "energy", "other"],
    ["pass", "fail", "pass with notes"],
]
REAL = [
    *("amazon", "arena", "danish-bills", "fomc", "hanna", "iconicity", "implicit-offensiveness", "misinfo"),
    *("moral-foundations", "mqm-zh-en", "offensiveness", "pandalm", "partisanship", "politeness", "qa-correctness"),
    *("screening", "sentiment", "trec-relevance", "uk-environment", "verbal-autopsy"),
]


@dataclass
class Case:
    """A table with the columns gold and llm. Gold is hidden outside the `drawn` rows."""

    table: pd.DataFrame
    drawn: np.ndarray
    formula: str = "gold ~ x"
    options: dict[str, Any] = field(default_factory=lambda: {"model": "linear"})

    def refusal(self) -> str:
        table = self.table.assign(gold=self.table["gold"].where(self.drawn))
        options = {"labels": {"gold": "llm"}} | self.options
        try:
            with redirect_stderr(StringIO()):
                studies.load(UserTable(path=table, formula=self.formula, **options), builtin_registry())
        except InputError as error:
            return str(error)
        return ""

    def having(self, **columns: Any) -> "Case":
        return replace(self, table=self.table.assign(**columns))


def case_of(rng: Random, gold: np.ndarray, llm: np.ndarray) -> Case:
    rows = len(gold)
    table = pd.DataFrame({"gold": gold, "llm": llm, "x": rng.normal(size=rows), "day": rng.integers(200, size=rows)})
    n_expert = min(rng.choice([60, 100, 200, 300, 500]), rows // 3)
    return Case(table, rng.permutation(rows) < n_expert)


def size(rng: Random) -> int:
    return int(rng.choice([1000, 2000, 4000]))


def binary(rng: Random, shares: tuple[float, float] = (0.1, 0.6), errors: tuple[float, float] = (0.03, 0.25)) -> Case:
    gold = rng.random(size(rng)) < rng.uniform(*shares)
    llm = gold ^ (rng.random(len(gold)) < rng.uniform(*errors))
    return case_of(rng, gold * 1.0, llm * 1.0)


def words(rng: Random, missed: int = 0) -> Case:
    """The annotator never gives the last `missed` classes."""
    names = np.array(WORDS[rng.integers(len(WORDS))], dtype=object)
    shares = 1 / np.arange(1, len(names) + 1) ** rng.uniform(0.5, 2)
    gold = rng.choice(len(names), size(rng), p=shares / shares.sum())
    errs = (rng.random(len(gold)) < rng.uniform(0.05, 0.4)) | (gold >= len(names) - missed)
    llm = np.where(errs, rng.integers(len(names) - missed, size=len(gold)), gold)
    return replace(case_of(rng, names[gold], names[llm]), formula=f"I(gold == {names[0]!r}) ~ x")


def ratings(rng: Random) -> Case:
    top = rng.choice([4, 5, 7, 10])
    quality = rng.normal(top * rng.uniform(0.45, 0.7), top / 4, size(rng))
    seen = rng.normal(quality, top * rng.uniform(0.08, 0.25))
    return case_of(rng, quality.round().clip(1, top), seen.round().clip(1, top))


def scores(rng: Random) -> Case:
    gold = rng.normal(50, 12, size(rng))
    return case_of(rng, gold.round(1), rng.normal(gold + rng.normal(0, 4), rng.uniform(3, 12)).round(1))


def any_kind(rng: Random) -> Case:
    kinds: list[Callable[[Random], Case]] = [binary, words, ratings, scores]
    return kinds[rng.integers(len(kinds))](rng)


def some(rng: Random, case: Case, low: float, high: float) -> np.ndarray:
    """Mark a random share of the rows, between these two."""
    return rng.random(len(case.table)) < rng.uniform(low, high)


def fully_labelled(case: Case) -> Case:
    return replace(case, drawn=np.ones(len(case.table), dtype=bool))


def counts(rng: Random) -> Case:
    rates = rng.lognormal(rng.uniform(-1.5, 1.5), rng.uniform(0.3, 1.3), size(rng))
    return case_of(rng, rng.poisson(rates) * 1.0, rng.poisson(rates) * 1.0)


def amounts(rng: Random) -> Case:
    gold = rng.lognormal(3, rng.uniform(0.5, 2), size(rng))
    return case_of(rng, gold, gold * rng.lognormal(0, 0.5, len(gold)))


def zero_or_high(rng: Random) -> Case:
    case = binary(rng, shares=(0.3, 0.9))
    gold = case.table["gold"] * rng.uniform(rng.uniform(0.3, 0.8), 1, len(case.table))
    return case.having(gold=gold, llm=case.table["llm"] * rng.uniform(0.5, 1, len(gold)))


def lenient(rng: Random) -> Case:
    case = ratings(rng)
    llm = case.table["llm"]
    return case.having(llm=(llm + rng.integers(3)).clip(llm.max() - 2, llm.max()))


def other_scale(rng: Random) -> Case:
    case = ratings(rng) if rng.random() < 0.5 else binary(rng)
    llm = case.table["llm"]
    scales = [llm - 1, llm * 10, llm / 20, (rng.normal(llm, 0.3) * 20).round()]
    return case.having(llm=scales[rng.integers(len(scales))])


def strays(rng: Random) -> Case:
    case = words(rng, missed=int(rng.integers(2)))
    answers = rng.choice(["I cannot tell", "skip this", "-", "N/A"], len(case.table))
    return case.having(llm=case.table["llm"].mask(some(rng, case, 0.02, 0.25), answers))


def failed_calls(rng: Random) -> Case:
    case = ratings(rng)
    return case.having(llm=case.table["llm"].mask(some(rng, case, 0.02, 0.2), rng.choice([0, -1])))


def useless(rng: Random) -> Case:
    case = any_kind(rng)
    return case.having(llm=rng.permutation(case.table["llm"]))


def sorted_table(rng: Random) -> Case:
    case = any_kind(rng)
    return replace(case, table=case.table.sort_values(rng.choice(["gold", "llm"]), ignore_index=True))


def first_batches(rng: Random) -> Case:
    case = any_kind(rng)
    rows = np.arange(len(case.table))
    return replace(case.having(batch=rows // rng.choice([5, 20])), drawn=rows < case.drawn.sum())


def first_half(rng: Random) -> Case:
    case = any_kind(rng)
    return replace(case, drawn=np.arange(len(case.table)) < len(case.table) / 2)


def clustered_items(rng: Random) -> Case:
    """Whole items are drawn and declared. Some have the same length."""
    case = for_each_model(rng, is_drawn_by_item=True)
    lengths = rng.integers(20, 3000, len(case.table))[case.table["question"]]
    return replace(case.having(length=lengths), options=case.options | {"cluster": "question"})


def for_each_model(rng: Random, is_drawn_by_item: bool) -> Case:
    case = any_kind(rng)
    items = np.repeat(np.arange(len(case.table) // 2), rng.integers(2, 7))
    table = case.table.iloc[items].reset_index(drop=True).assign(question=items, x=rng.normal(size=len(items)))
    drawn = case.drawn[items] if is_drawn_by_item else rng.random(len(items)) < case.drawn.mean()
    return replace(case, table=table, drawn=drawn)


@cache
def population_of(name: str) -> Population:
    return builtin_registry().resolve(Dataset, name).load()


def real(rng: Random, names: list[str], is_whole: bool = False) -> Case:
    """Some of a data set's rows in their own order, with one of its annotators and its other columns."""
    population = population_of(str(rng.choice(names)))
    [label] = population.question.labels
    annotator = population.annotators[int(rng.integers(len(population.annotators)))].columns[label]
    rows = np.sort(rng.permutation(len(population.table))[: size(rng)])
    table = population.table.iloc[rows].rename(columns={label: "gold", annotator: "llm"})
    drawn = case_of(rng, rows, rows).drawn | is_whole
    if population.question.model == "multinomial":
        table["gold"] = table["gold"].astype(object)
        return Case(table, drawn, "gold ~ 1", {"model": "multinomial"})
    return Case(table, drawn, "gold ~ 1")


def filled(rng: Random, kind: Callable[[Random], Case], fillers: list[Any]) -> Case:
    case = kind(rng)
    filler = fillers[rng.integers(len(fillers))] if fillers else case.table["gold"].mode()[0]
    return fully_labelled(case.having(gold=case.table["gold"].where(case.drawn, filler)))


def partly_filled(rng: Random) -> Case:
    """Rows that were added after the filling are blank, unless they were drawn."""
    case = any_kind(rng)
    is_filled = np.arange(len(case.table)) < rng.uniform(0.6, 0.85) * len(case.table)
    gold = case.table["gold"].where(case.drawn, case.table["gold"].mode()[0])
    return replace(case.having(gold=gold), drawn=case.drawn | is_filled)


def several_fillers(rng: Random) -> Case:
    case = ratings(rng)
    codes = rng.choice([-99, -98, -9][: rng.integers(2, 4)], len(case.table))
    return fully_labelled(case.having(gold=case.table["gold"].where(case.drawn, codes)))


def filled_down(rng: Random) -> Case:
    case = any_kind(rng)
    gold = case.table["gold"].where(case.drawn).ffill()
    return replace(case.having(gold=gold), drawn=gold.notna().to_numpy())


def corrections_only(rng: Random) -> Case:
    case = binary(rng, errors=(0.15, 0.3)) if rng.random() < 0.5 else words(rng)
    return replace(case, drawn=case.drawn & (case.table["gold"] != case.table["llm"]).to_numpy())


def dont_know(rng: Random, kind: Callable[[Random], Case], codes: list[Any]) -> Case:
    case = kind(rng)
    return case.having(gold=case.table["gold"].mask(some(rng, case, 0.04, 0.15), codes[rng.integers(len(codes))]))


def two_spellings(rng: Random) -> Case:
    case = words(rng)
    gold = case.table["gold"]
    return case.having(gold=gold.mask(some(rng, case, 0.1, 0.5), gold.str[: rng.choice([1, 3])].str.upper()))


def pasted(rng: Random, start: float) -> Case:
    """From this share of the expert rows on, each has the next one's label."""
    case = any_kind(rng)
    gold = case.table["gold"].copy()
    rows = np.flatnonzero(case.drawn)[int(start * case.drawn.sum()) :]
    gold.iloc[rows] = np.roll(gold.iloc[rows], rng.choice([-1, 1]))
    return case.having(gold=gold)


def overwritten(rng: Random) -> Case:
    case = any_kind(rng)
    return case.having(llm=case.table["llm"].mask(case.drawn, case.table["gold"]))


def footer(rng: Random) -> Case:
    case = ratings(rng) if rng.random() < 0.5 else binary(rng)
    table = pd.concat([case.table, case.table.sum().to_frame().T], ignore_index=True)
    return replace(case, table=table, drawn=np.append(case.drawn, False))


def skipped(rng: Random) -> Case:
    case = any_kind(rng)
    return replace(case.having(to_label=case.drawn * 1), drawn=case.drawn & ~some(rng, case, 0.05, 0.3))


Family = Callable[[Random], Case]

SOUND: dict[str, Family] = {
    "two classes, words, ratings or scores": any_kind,
    "a rare class, and an annotator that is 99% to 99.9% right": partial(
        binary, shares=(0.02, 0.06), errors=(0.001, 0.01)
    ),
    "an annotator that is 95% to 99% right": partial(binary, errors=(0.01, 0.05)),
    "a class that the annotator misses": partial(words, missed=1),
    "stray answers": strays,
    "a lenient judge": lenient,
    "another scale": other_scale,
    "failed calls scored 0 or -1": failed_calls,
    "a useless annotator": useless,
    "skewed counts": counts,
    "heavy-tailed amounts": amounts,
    "amounts that are zero or high": zero_or_high,
    "a table sorted by label or answer": sorted_table,
    "the first batches of a shuffled table": first_batches,
    "a row for each item and model, drawn by row": partial(for_each_model, is_drawn_by_item=False),
    "the first half of a shuffled table": first_half,
    "a row for each item and model, drawn and clustered by item": clustered_items,
    "fully labelled": lambda rng: fully_labelled(any_kind(rng)),
    "fully labelled, with a rare class": lambda rng: fully_labelled(binary(rng, (0.02, 0.1), (0.01, 0.1))),
}
FAULTY: dict[str, Family] = {
    "unlabelled ratings hold 0, 99 or -99": partial(filled, kind=ratings, fillers=[0, 99, -99]),
    "unlabelled rows hold the commonest class": partial(filled, kind=any_kind, fillers=[]),
    "unlabelled rows hold a word": partial(filled, kind=words, fillers=["-", "later", "none"]),
    "only the earlier unlabelled rows hold the commonest class": partly_filled,
    "unlabelled ratings hold two or three codes": several_fillers,
    "labels were filled down": filled_down,
    "experts wrote only where they disagreed": corrections_only,
    "'don't know' is 99 or -9 among ratings": partial(dont_know, kind=ratings, codes=[99, -9]),
    "'don't know' is 0 among ratings": partial(dont_know, kind=ratings, codes=[0]),
    "'don't know' is 9 among 0 and 1": partial(dont_know, kind=binary, codes=[9]),
    "N/A or ? among words": partial(dont_know, kind=words, codes=["N/A", "?"]),
    "a second coder abbreviates": two_spellings,
    "all labels are a row off": partial(pasted, start=0),
    "the second half of the labels is a row off": partial(pasted, start=0.5),
    "an overwritten annotator": overwritten,
    "a row for each item and model, drawn by item": partial(for_each_model, is_drawn_by_item=True),
    "a footer of sums": footer,
    "drawn rows left blank": skipped,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=200, help="for each family")
    parser.add_argument("--seed", type=int, default=1, help="The constants were chosen with 0.")
    parser.add_argument("--only", default="", help="part of a family's name")
    parser.add_argument("--show", action="store_true", help="Print the commonest refusals too.")
    arguments = parser.parse_args()

    data_sets = REAL[1::2] if arguments.seed else REAL[::2]  # The constants were chosen on every other one.
    resampled = {
        "real data sets": partial(real, names=data_sets),
        "real data sets, fully labelled": partial(real, names=data_sets, is_whole=True),
    }
    for kind, families in ("sound", SOUND | resampled), ("faulty", FAULTY):
        print(f"\n| {kind} tables | refused | of those with 200 labels or more |\n|---|--:|--:|")
        for name, family in families.items():
            if arguments.only not in name:
                continue
            cases = (family(generator(arguments.seed, name, number)) for number in range(arguments.tables))
            results = [(case.refusal(), case.drawn.sum() >= 200) for case in cases]
            refusals = [refusal for refusal, _ in results if refusal]
            large = [bool(refusal) for refusal, is_large in results if is_large]
            print(f"| {name} | {len(refusals)} of {len(results)} | {sum(large)} of {len(large)} |", flush=True)
            if arguments.show and kind == "sound":
                for start, count in Counter(refusal[:160] for refusal in refusals).most_common(3):
                    print(f"    {count}: {start}")


if __name__ == "__main__":
    main()
