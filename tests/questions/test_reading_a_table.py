"""From a user's table to its sample, data moves forward: nothing is parsed twice, and no gold is made up."""

import numpy as np
import pytest

import debiasbench
from debiasbench import encode
from debiasbench.questions.formula import terms
from debiasbench.questions.table import UserTable
from debiasbench.questions.table_to_label import TableToLabel
from support import hide, simulate

LABELS = {"logit": "logit_llm"}


@pytest.mark.parametrize(
    "command",
    [
        lambda: debiasbench.estimate("table.csv", "logit ~ x + group", labels=LABELS, quantity="effects"),
        lambda: debiasbench.shares("table.csv", labels=LABELS, by="group"),
        lambda: debiasbench.plan("table.csv", "logit ~ x + group", labels=LABELS, select=50),
    ],
    ids=["estimate", "shares", "plan"],
)
def test_a_command_parses_its_formula_once(command, monkeypatch):
    hide(simulate(600), ["logit"], 200).to_csv("table.csv", index=False)
    parsed = []
    reader = terms.Reader
    monkeypatch.setattr(terms, "Reader", lambda text, columns: parsed.append(text) or reader(text, columns))
    repr(command())
    assert len(parsed) == 1


@pytest.mark.parametrize("n_labelled", [0, 1])
def test_a_table_to_label_holds_only_the_labels_that_were_given(n_labelled):
    table = hide(simulate(300), ["multinomial"], n_labelled)
    population = TableToLabel(path=table, formula="multinomial ~ x", labels={"multinomial": "multinomial_llm"}).load()
    assert population.table["multinomial"].count() == n_labelled
    sample = encode(population)
    assert sample.labels["multinomial"].class_names == ("low", "mid", "top")
    assert sample.gold_values["multinomial"].shape == (3, n_labelled)


def test_a_model_is_chosen_for_many_whole_numbers_on_documents_with_ids():
    rng = np.random.default_rng(0)
    table = simulate(600).assign(key=np.arange(600), age=rng.integers(18, 80, 600))
    table["age_llm"] = table["age"] + rng.integers(-4, 5, 600)
    population = UserTable(
        path=hide(table, ["age"], 200), formula="age ~ x", labels={"age": "age_llm"}, id="key"
    ).load()
    assert population.question.model == "linear"
