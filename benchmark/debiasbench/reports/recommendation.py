"""Which method to use on a user's own table."""

from debiasbench.defaults import UNIFORM, YARDSTICK
from debiasbench.experiments.ranking import MIN_COVERAGE, efficiency
from debiasbench.experiments.records import CaseFacts
from debiasbench.experiments.results import Results, at_cell, resampling_note
from debiasbench.notes import series
from debiasbench.reports.blocks import Section, Text, times


def recommendation_sections(results: Results) -> list[Section]:
    own = [about for about in results.cases if about.data == "own"]
    return [Section(f"Recommendation for {about.dataset}", _advice(about, results)) for about in own]


def _advice(about: CaseFacts, results: Results) -> list[Text]:
    n, total = about.headline
    blocks = [Text(resampling_note(about), is_aside=True)] * (about.expert_rows < about.rows)
    if blocks and (modelled := [t for t, m in results.methods.items() if m.debiases and m.known_failures]):
        caveat = f"Chance patterns in those rows thus become real, which is unfair to {series(modelled)}; use diagnose."
        blocks.append(Text(caveat, is_aside=True))
    intervals = about.intervals[0]
    rows = results.with_expert_loss(at_cell(results.rows(about, intervals), about.headline))
    rows = rows[rows["design"] == UNIFORM]
    baseline = rows[rows["method"] == YARDSTICK]
    if n == total or baseline["efficiency"].isna().all():
        return [*blocks, Text("There is none: it needs unlabelled rows, and draws on which expert-only succeeds.")]
    safe = rows["method"].map(lambda title: title != YARDSTICK and results.methods[title].is_safe)
    rows = rows[safe & (rows["coverage"] >= MIN_COVERAGE)].sort_values("efficiency", ascending=False)
    size = f"With {n:,} expert labels among {total:,} rows"
    if rows.empty or (gain := efficiency(rows[:1])).sign <= 0:
        text = f"{size}, no unbiased method with sound intervals clearly beat the expert labels alone."
        if baseline["coverage"].item() < MIN_COVERAGE:
            text += " Its intervals cover too seldom as well: label more rows."
        return [*blocks, Text(text, lead=f"Use {YARDSTICK}.")]
    names = [
        f"{r.method} with {r.annotator}" if r.annotator not in ("all", "none") else r.method for r in rows.itertuples()
    ]
    text = (
        f"{size}, it is {times(gain.value)} as efficient as the expert labels alone, "
        f"and its {intervals} 95% intervals cover {rows['coverage'].iloc[0]:.1%}."
    )
    if tied := [name for i, name in enumerate(names) if i and (gain / efficiency(rows[i : i + 1])).sign == 0]:
        text += f" This run cannot tell it from {series(tied)}."
    return [*blocks, Text(text, lead=f"Use {names[0]}.")]
