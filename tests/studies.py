"""Serves studies for tests, and answers them by script."""

import json
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from unittest import mock
from urllib.parse import urlsplit

import uvicorn
from fastapi.testclient import TestClient
from playwright.sync_api import expect

from pragcli.run.journal import read_journal
from pragcli.serving import sockets
from pragcli.study import server
from pragcli.study.options import Protocol
from pragcli.study.photos import StudyPhotos
from pragcli.study.questions import Plan, Question
from pragcli.study.responses import ResponseStore

PHONE = {"width": 320, "height": 480}


@contextmanager
def serving(pragcap, *options):
    """The real command, which is killed without warning at the end."""
    command = [sys.executable, "-m", "pragcli", "study", "--run", pragcap.run, "--json"]
    command += ["--port", 0, *options]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as process:
        try:
            yield json.loads(process.stdout.readline())["url"]
        finally:
            process.kill()


def app_of(pragcap, *options):
    """The application that the command would serve, and the command's result."""
    with mock.patch.object(sockets, "serve") as serve:
        result = pragcap("study", "--port", 0, *options)
    return serve.call_args.args[0], result


def client_of(pragcap, *options):
    return TestClient(app_of(pragcap, *options)[0], "http://localhost")


@contextmanager
def hosted(app, at=None):
    """An application on a thread, which starts much sooner than a process. `at` is an old URL."""
    with sockets.listen("127.0.0.1", urlsplit(at).port if at else 0) as listener:
        web = uvicorn.Server(uvicorn.Config(app, log_level="error"))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        (thread := threading.Thread(target=web.run, args=([listener],))).start()
        try:
            while not web.started and thread.is_alive():
                time.sleep(0.01)
            yield url
        finally:
            web.should_exit = web.force_exit = True
            thread.join()


def served(pragcap, *options, at=None):
    return hosted(app_of(pragcap, *options)[0], at)


def settle(page):
    """Wait, as a person does, until the page takes another press."""
    expect(page.locator(".busy")).to_have_count(0)


def reach(page, done):
    expect(page.locator("#progress")).to_contain_text(f"{done} of")
    settle(page)


def answers(pragcap, name="choice"):
    return read_journal(pragcap.run / "studies" / name / "answers.jsonl")


def small_store(folder, pairs=6, **protocol):
    questions = [
        Question(trials="hard", trial=f"{a}{n}", photos=(f"{a}{n}", f"{b}{n}"), method=m, caption=m)
        for n in range(pairs)
        for a, b in ("ab", "ba")
        for m in ("literal", "is")
    ]
    plan = Plan(task="choice", questions=tuple(questions))
    return ResponseStore(folder, plan, Protocol(**protocol))


def client(folder, token=None, pairs=6, host="localhost", **protocol):
    store = small_store(folder, pairs, **protocol)
    app = server.make_app(store, StudyPhotos(store, str.encode, lambda _: True), token)
    return TestClient(app, f"http://{host}:8000")


def attentive(asked):
    told = re.search(r"choose picture (\d)", asked["caption"])
    return {"choice": int(told[1]) - 1 if told else 0}


def careless(asked):
    return {"choice": 1 - attentive(asked)["choice"]}


def rate(web, rater, respond=lambda asked: {"choice": 0}, **arrival):
    """Answer every question, each twice over, and return the last reply."""
    while (asked := web.post("api/next", json={"rater": rater} | arrival).json())["ticket"]:
        response = {"ticket": asked["ticket"]} | respond(asked)
        for _ in range(2):
            web.post("api/answer", json=response).raise_for_status()
    return asked
