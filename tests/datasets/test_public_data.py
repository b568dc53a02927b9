import hashlib
import shutil
import socket
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
from numpy.testing import assert_allclose

from debiasbench import Dataset, InputError, encode
from debiasbench.bench.runner.reference import fit_reference
from debiasbench.core.diagnostics.agreement import agreements
from debiasbench.inputs.downloads import PinnedFolder, fetch
from support import registry


@pytest.mark.parametrize(
    ("name", "rows", "accuracies"),
    [
        ("offensiveness", 860, [0.830, 0.805, 0.731, 0.778, 0.859]),
        ("implicit-offensiveness", 8270, [0.733]),
        ("partisanship", 4600, [0.849]),
        ("misinfo", 10_000, [0.946]),
        ("amazon", 11_914, [0.843]),
        ("politeness", 5480, [0.696]),
        ("qa-correctness", 1488, [0.848, 0.806]),
        ("pandalm", 999, [0.711, 0.668]),
        ("moral-foundations", 2983, [0.882, 0.894, 0.932, 0.765, 0.900]),
        ("danish-bills", 2266, [0.978, 0.974, 0.985, 0.977]),
        ("uk-environment", 1000, [0.957, 0.942, 0.956, 0.956, 0.784]),
        ("fomc", 1189, [0.690, 0.620]),
        ("screening", 1147, [0.840]),
    ],
)
def test_real_data_have_their_published_size_and_accuracy(real, name, rows, accuracies):
    population = real(name)
    assert len(population.table) == rows
    assert not population.provenance.simulated
    assert_allclose([a.accuracy for a in agreements(encode(population))], accuracies, atol=0.00051)


@pytest.mark.parametrize(
    ("name", "rows", "correlations"),
    [
        ("trec-relevance", 4423, [0.515, 0.511, 0.477, 0.499, 0.400]),
        ("mqm-zh-en", 17_655, [0.449, 0.625, 0.627]),
        ("hanna", 1056, [0.560, 0.520, 0.483, 0.315]),
        ("iconicity", 14_772, [0.631]),
    ],
)
def test_real_ratings_have_their_size_and_correlation(real, name, rows, correlations):
    sample = encode(real(name))
    assert sample.n_total == rows
    assert_allclose([a.correlation for a in agreements(sample)], correlations, atol=0.00051)


@pytest.mark.parametrize(
    ("name", "clusters", "term", "value"),
    [
        ("arena", None, "m_claude_instant_v1", 0.9047),
        ("trec-relevance", 25, "query_words", -0.0329),
        ("mqm-zh-en", 179, "gpt4_system", 1.6898),
        ("hanna", 96, "human_written", 1.1751),
        ("qa-correctness", 301, "log_words", 0.5256),
        ("pandalm", 170, "1:log_length_ratio", 0.3133),
        ("moral-foundations", None, "french_politics", -1.7223),
        ("danish-bills", None, "Intercept", 0.0322),
        ("uk-environment", None, "decades", 0.0771),
        ("fomc", None, "1:decades", -0.0068),
        ("iconicity", None, "letters", -0.0889),
        ("screening", None, "C(review)[T.melanoma]", 2.9901),
    ],
)
def test_real_data_have_their_clusters_and_reference_value(real, name, clusters, term, value):
    sample = encode(real(name))
    assert clusters == (None if sample.clusters is None else len(set(sample.clusters)))
    reference = fit_reference(sample)
    assert reference.coefficients[reference.terms.index(term)] == pytest.approx(value, abs=0.000051)


def test_an_arena_judges_tie_is_one_half(real):
    sample = encode(real("arena"))
    assert (sample.n_total, len(sample.design.terms)) == (18_907, 20)
    gold, answers = sample.gold_values["y"][1], np.array([own.values["y"][1] for own in sample.annotations])
    assert set(answers.ravel()) == {0, 0.5, 1}
    assert_allclose((answers == gold).mean(axis=1, where=answers != 0.5), [0.83, 0.72, 0.57], atol=0.0051)


def test_the_relevance_judges_give_the_assessors_grade_half_of_the_time(real):
    population = real("trec-relevance")
    accuracies = [(population.table[judge.name] == population.table["y"]).mean() for judge in population.annotators]
    assert_allclose(accuracies, [0.534, 0.513, 0.521, 0.493, 0.480], atol=0.00051)


def test_options_choose_another_label(real):
    assert len(encode(real("danish-bills", topic="all")).labels["y"].classes) == 21
    assert real("danish-bills", topic=3).table["y"].equals((real("danish-bills", topic="all").table["y"] == 3) * 1)
    with pytest.raises(InputError, match="Unknown topic '11'"):
        real("danish-bills", topic=11)
    for name, option in ("hanna", {"criterion": "surprise"}), ("moral-foundations", {"foundation": "purity"}):
        default, other = real(name), real(name, **option).table
        assert {c for c in other if not other[c].equals(default.table[c])} == {
            "y",
            *(a.name for a in default.annotators),
        }


def test_us_tweets_keep_the_free_text_answers_as_unclassified(real):
    sample = encode(real("partisanship", country="US"))
    assert sample.n_total == 500
    assert {a.annotator: a.unclassified for a in agreements(sample)} == {"gpt-4": 0, "gpt-3.5": 11}


@pytest.mark.parametrize("model", ["logit", "linear", "poisson"])
def test_simulated_data_have_the_coefficients_and_accuracy_asked_for(model):
    population = registry().create(Dataset, "simulated", {"rows": 100_000, "model": model, "accuracy": 0.8}).load()
    reference, table = fit_reference(encode(population)), population.table
    assert (np.abs(reference.coefficients - list(population.truth.values())) < 4 * reference.std_errors).all()
    right = table["simulated-80"] == table["y"]
    assert right.mean() == pytest.approx(0.8, abs=0.005)
    assert right[table["x1"] < 0].mean() > right[table["x1"] > 0].mean() + 0.15


def test_a_tampered_pickle_is_refused_before_it_is_opened(mirror, tmp_path, monkeypatch):
    shutil.copytree(Path(mirror) / "partisanship", tmp_path / "partisanship", copy_function=shutil.copyfile)
    (tmp_path / "partisanship" / "tweet_process_UK.pkl").write_bytes(b"not the publisher's file")
    monkeypatch.setenv("DEBIASBENCH_DATA", str(tmp_path))
    with pytest.raises(InputError, match=r"tweet_process_UK.pkl has the wrong checksum.*DEBIASBENCH_DATA"):
        registry().create(Dataset, "partisanship", {"country": "UK"}).load()
    with pytest.raises(InputError, match=r"DEBIASBENCH_DATA.*lacks misinfo/misinfo.json"):
        registry().create(Dataset, "misinfo", {}).load()


def test_a_download_is_verified_and_cached(tmp_path, monkeypatch):
    monkeypatch.delenv("DEBIASBENCH_DATA", raising=False)
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    (tmp_path / "a.csv").write_bytes(b"y\n1\n")
    checksum = hashlib.sha256(b"y\n1\n").hexdigest()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/a.csv"
        with pytest.raises(InputError, match=r"set/a.csv.*checksum is wrong.*DEBIASBENCH_DATA"):
            fetch("set", "a.csv", url, "0" * 64)
        assert fetch("set", "a.csv", url, checksum).read_bytes() == b"y\n1\n"
        (tmp_path / "inner").mkdir()
        shutil.copy(tmp_path / "a.csv", tmp_path / "inner")
        folder = PinnedFolder("set", url.removesuffix("/a.csv"), {"inner/a.csv": checksum})
        assert folder.fetch("inner/a.csv") == tmp_path / "cache" / "set" / "inner__a.csv"
        server.shutdown()
    assert fetch("set", "a.csv", url, checksum).read_bytes() == b"y\n1\n"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match=r"Could not download set/b.csv.*DEBIASBENCH_DATA"):
            fetch("set", "b.csv", f"http://127.0.0.1:{closed.getsockname()[1]}/b.csv", checksum)
