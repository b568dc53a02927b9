from pathlib import Path
from typing import Any, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from debiasbench import InputError
from debiasbench.bench.runner.config import builtin_configs, read_config
from debiasbench.bench.runner.entries import resolve_datasets, resolve_methods
from debiasbench.bench.runner.grids import ExpertShare, LLMSize
from debiasbench.bench.runner.yaml_files import as_declared, read_yaml
from debiasbench.core.adapters.adapter import Validated
from support import registry, run, simulate, small_config


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"repetitons": 5}, "'repetitons'. Did you mean 'repetitions'"),
        ({"repetitions": 0}, "'repetitions'.*greater than or equal to 1"),
        ({"name": "../elsewhere"}, "'name'"),
        ({"name": "/Users/me/study"}, "--tracking-experiment"),
        ({"methods": ["dls"]}, "Unknown method 'dls'. Did you mean 'dsl'"),
        ({"methods": [{"dsl": {"split": 3}}]}, "Did you mean 'splits'"),
        ({"methods": ["dsl:splits=many"]}, "'splits' in method 'dsl'.*'many'"),
        ({"methods": ["dsl:learner=RandomForest"]}, "Did you mean 'RandomForestRegressor'"),
        ({"methods": ["dsl:learner=StackingRegressor"]}, "needs arguments"),
        ({"methods": [{"dsl": None, "splits": 3}]}, "options indented"),
        ({"datasets": ["misinfos"]}, "Did you mean 'misinfo'"),
        ({"datasets": [{"partisanship": {"country": "USA"}}]}, "Did you mean 'US'"),
        ({"datasets": ["simulated", "simulated"]}, "2 times"),
        ({"datasets": [{"simulated": {"sweep": {"rows": 500}}}]}, "list for each option"),
        ({"experiments": ["expert_share"]}, "Did you mean 'expert-share'"),
        ({"experiments": [{"expert-share": {"experts": [0.1]}}]}, "under 'shares'"),
        ({"experiments": [{"expert-share": {"shares": [10]}}]}, "less than or equal to 1"),
        ({"experiments": [{"expert-share": {"experts": [5000]}}]}, "No grid point fits the 600 rows"),
    ],
)
def test_a_bad_config_is_refused_before_any_work(settings, message):
    with pytest.raises(InputError, match=message):
        run(small_config(**settings))
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [("datasets: [simulated", "not valid YAML"), ("", "pairs"), ("seed: 1\nseed: 2", "'seed' is repeated.*line 2")],
)
def test_bad_yaml_is_refused(text, message):
    Path("study.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_config("study.yaml")


def table_of(options):
    Path("study.yaml").write_text(f"datasets:\n- table: {{path: t.csv, formula: y ~ x, {options}}}")
    return [entry.dataset for entry in resolve_datasets(read_config("study.yaml"), registry())]


WORDS = (
    *("yes", "no", "on", "off", "NO", "true", "1.10", "01", "010", "0x1F", "1_000", "12:30"),
    *("2024-01-01", "2024-13-45", ".inf", "1e3", "="),
)


@pytest.mark.parametrize("word", WORDS)
def test_a_word_in_yaml_arrives_as_typed(word):
    options = "labels: {W: W}, recode: {W: W}, confidence: {W: W}, scores: [W], reference: W, cluster: W, sheet: W"
    [table] = table_of(options.replace("W", word))
    assert (table.labels, table.scores) == ({word: (word,)}, (word,))
    assert table.recode == table.confidence == {word: word}
    assert (table.reference, table.cluster, table.sheet) == (word, (word,), word)
    assert table_of(f"reference: {{{word}: {word}}}")[0].reference == f"{word}={word}"
    assert [table.reference for table in table_of(f"sweep: {{reference: [{word}, b]}}")] == [word, "b"]
    Path("study.yaml").write_text(
        f"name: {word}\ndescription: {word}\ndatasets: [{{table: {{path: {word}, formula: y}}}}]"
    )
    config = read_config("study.yaml")
    assert config.name == config.description == resolve_datasets(config, registry())[0].dataset.path == word


def test_null_is_a_word_unless_the_option_can_be_left_out():
    [table] = table_of("labels: {null: [null]}, recode: {null: no, maybe: }, cluster: null, model: ~, sheet: 'null'")
    assert (table.labels, table.recode) == ({"null": ("null",)}, {"null": "no", "maybe": ""})
    assert (table.cluster, table.model, table.sheet) == ((), None, "null")


def test_booleans_numbers_and_aliases_keep_their_meaning():
    [table] = table_of("assume_random: yes, treatment_probability: .5")
    assert (table.assume_random, table.treatment_probability) == (True, 0.5)
    Path("study.yaml").write_text(
        "repetitions: 1_000\nmethods:\n- ppi:\n- dsl: {learner: null, splits: 2}\ndatasets:\n"
        "- simulated: &small {rows: 600, accuracy: 0.8}\n- simulated: {<<: *small, sweep: {dependence: [0, 0.5]}}"
    )
    config = read_config("study.yaml")
    assert config.repetitions == 1000
    assert [e.method.title for e in resolve_methods(config.methods, registry())[1:]] == ["ppi", "dsl:splits=2"]
    entries = resolve_datasets(config, registry())
    assert [entry.sweeps for entry in entries] == [[], [{"dependence": 0}], [{"dependence": 0.5}]]
    assert {(entry.dataset.rows, entry.dataset.accuracy) for entry in entries} == {(600, (0.8,))}


def test_a_plug_ins_options_are_read_by_their_types():
    class Options(Validated):
        switch: Literal["on", "off"]
        order: Literal[1, 2]
        weights: dict[str, float]
        pair: tuple[str, int]
        either: list[int | str]
        free: Any

    text = "{switch: off, order: 2, weights: {1.10: 1.10}, pair: [07, 07], either: [3, no], free: {depth: [3, no]}}"
    Path("options.yaml").write_text(text)
    options = Options.configure(as_declared(read_yaml(Path("options.yaml")), Options), "the method")
    assert dict(options) == {
        **{"switch": "off", "order": 2, "weights": {"1.10": 1.1}, "pair": ("07", 7)},
        **{"either": [3, "no"], "free": {"depth": [3, False]}},
    }


def nested_aliases(levels):
    return "[&a0 [x, x], " + ", ".join(f"&a{i + 1} [{', '.join([f'*a{i}'] * 9)}]" for i in range(levels)) + "]"


SWEEP = f"{{simulated: {{sweep: {{effect_size: {[1 + i / 100 for i in range(150)]}}}, rows: ROWS}}}}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"datasets: {nested_aliases(9)}", "aliases repeat over 100,000 characters"),
        (f"datasets: [{nested_aliases(4)}]", "Expected a name"),
        (f"datasets: [simulated]\nseed: {nested_aliases(4)}", "Invalid 'seed'"),
        (f"datasets: [{{simulated: {{experiments: {{a: {nested_aliases(4)}}}}}}}]", "must be a list"),
        (f"datasets: [{{table: {{reference: {nested_aliases(4)}}}}}]", "a single value belongs"),
        ("datasets: &self [*self]", "inside its own anchor"),
        ("datasets: " + "[" * 30 + "]" * 30, "nested over 20 deep"),
        ("datasets: " + "[" * 1000, "nested over 20 deep"),
        ("datasets: [simulated]\nseed: " + "9" * 5000, "Invalid 'seed'"),
        (f"datasets: [&s {SWEEP.replace('ROWS', '100')}{', *s' * 9}]", "over 1,000 data sets"),
        (f"datasets: [{SWEEP.replace('ROWS', '10000000')}]", "rows of data or more; the limit is 50,000,000"),
        (f"datasets: [simulated]\nexperiments: [&e llm-size{', *e' * 100}]", "the limit is 100"),
    ],
    ids=range(12),
)
def test_a_small_config_makes_no_huge_message_or_allocation(text, message):
    Path("study.yaml").write_text(text)
    with pytest.raises(InputError, match=message) as error:
        run("study.yaml")
    assert len(str(error.value)) < 500


@pytest.mark.parametrize("name", sorted(set(builtin_configs()) - {"validity"}))
def test_built_in_configs_resolve(name):
    config = read_config(name)
    assert config.name == name
    assert resolve_datasets(config, registry())
    assert resolve_methods(config.methods, registry())[0].method.name == "expert-only"


def test_default_grids_follow_the_protocol():
    assert [n for n, _ in ExpertShare().grid(10_000)] == [200, 309, 477, 737, 1138, 1758, 2714, 4192, 6475, 10_000]
    assert ExpertShare().grid(500)[0] == (125, 500)
    grid = LLMSize().grid(11_914)
    assert len(grid) == 30
    assert (grid[0], grid[-1]) == ((200, 200), (5000, 10_000))
    assert {n for n, _ in LLMSize().grid(860)} == {200}


def test_expert_sizes_may_be_counts_or_shares():
    assert ExpertShare(shares=(0.05, 0.2), experts=(70,)).grid(1000) == [(50, 1000), (70, 1000), (200, 1000)]


@given(st.integers(4, 10**7), st.integers(2, 30))
def test_every_grid_point_fits_its_data_set(rows, points):
    for experiment in (ExpertShare(points=points), LLMSize(points=points)):
        grid = experiment.grid(rows)
        assert len(set(grid)) == len(grid)
        assert all(1 <= n <= total <= rows for n, total in grid)


@pytest.mark.parametrize(
    ("formula", "message"),
    [("logit ~ C(x)", "2,999 of them from 'C.x.'; the limit is 2,000"), ("logit ~ C(site):C(x > 0):C(near)", "limit")],
)
def test_too_many_terms_are_refused(formula, message):
    table = simulate(3000).assign(near=lambda t: t.index % 100)
    with pytest.raises(InputError, match=message):
        run(small_config(datasets=[{"table": {"path": table, "formula": formula, "labels": {"logit": "logit_llm"}}}]))


def test_too_many_fits_are_refused():
    grid = [{"llm-size": {"experts": list(range(100, 200)), "points": 100}}]
    with pytest.raises(InputError, match="the limit is 100,000,000"):
        run(small_config(repetitions=100_000, experiments=grid))
