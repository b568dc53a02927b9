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
from debiasbench.analysis.agreement import agreements
from debiasbench.estimation.reference import fit_reference
from debiasbench.inputs.downloads import fetch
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
    ],
)
def test_real_data_have_their_published_size_and_accuracy(real, name, rows, accuracies):
    population = real(name)
    assert len(population.table) == rows
    assert not population.provenance.simulated
    assert_allclose([a.accuracy for a in agreements(encode(population))], accuracies, atol=0.00051)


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
        server.shutdown()
    assert fetch("set", "a.csv", url, checksum).read_bytes() == b"y\n1\n"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match=r"Could not download set/b.csv.*DEBIASBENCH_DATA"):
            fetch("set", "b.csv", f"http://127.0.0.1:{closed.getsockname()[1]}/b.csv", checksum)
