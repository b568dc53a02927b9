"""A scripted chat endpoint on loopback, for the faults that a real server will not show on demand."""

import json
import math
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import NamedTuple

import pandas as pd

from debiasbench import annotate

PROMPT = "yes or no? {text}"
KEY = "sk-test-0123456789abcdef"


class Response(NamedTuple):
    body: object
    status: int = 200
    headers: tuple = (("retry-after-ms", "1"),)


def completion(content, **choice):
    return Response({"choices": [{"message": {"role": "assistant", "content": content}, **choice}]})


def token(text, probability, **others):
    listed = [{"token": t, "logprob": math.log(p)} for t, p in {text: probability, **others}.items()]
    return {**listed[0], "top_logprobs": listed}


def failure(status, message="no"):
    return Response({"error": {"message": message}}, status)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(request)
        self.server.keys.add(self.headers["authorization"].removeprefix("Bearer "))
        self.server.headers.append({name.lower(): value for name, value in self.headers.items()})
        answer = self.server.script(request["messages"][-1]["content"])
        body, status, headers = completion(answer) if isinstance(answer, str) else answer
        content = json.dumps(body).encode()
        self.send_response(status)
        for header in [*headers, ("content-type", "application/json"), ("content-length", len(content))]:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    def handle(self):
        with suppress(ConnectionError):  # the client timed out or was killed
            super().handle()

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """`script` maps a prompt to the reply's text, or to a whole `Response`."""

    request_queue_size = 64

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.requests, self.headers, self.keys = script, [], [], set()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    @property
    def prompts(self):
        return [request["messages"][-1]["content"] for request in self.requests]


@contextmanager
def serve(script):
    with Server(script) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def label(server, texts, prompt=PROMPT, **options):
    table = pd.DataFrame({"text": [f"text {i}" for i in range(texts)] if isinstance(texts, int) else texts})
    return annotate(table, prompt, **{"endpoint": server.url, "model": "m", "labels": ["yes", "no"], **options})


def stored():
    with closing(sqlite3.connect("annotations.db")) as database:
        return database.execute("SELECT count(*) FROM replies").fetchone()[0]


def start(server, texts, *flags, **pipes):
    """The command, as a process that Ctrl-C can reach."""
    pd.DataFrame({"text": texts}).to_csv("in.csv", index=False)
    arguments = f"annotate in.csv --out out.csv --endpoint {server.url} --model m --labels yes,no"
    command = [sys.executable, "-m", "debiasbench", *arguments.split(), "--prompt", PROMPT, *flags]
    return subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **pipes)
