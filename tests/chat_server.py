"""A stand-in for an OpenAI-compatible chat server, on loopback."""

import base64
import io
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image, ImageStat

ADJECTIVES = ("small", "big", "plain", "shiny", "flat", "bright", "dull")


@dataclass
class Answer:
    """What the server sends in place of a completion. Status 0 drops the connection."""

    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


def photo_in(body):
    uri = body["messages"][0]["content"][0]["image_url"]["url"]
    return Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2])))


def colour_in(body):
    means = ImageStat.Stat(photo_in(body)).mean
    return ("red", "green", "blue")[means.index(max(means))]


def usual_text(body, seed):
    if "Answer in one word" in json.dumps(body["messages"]):
        return f"{colour_in(body).title()}."
    if body["temperature"] == 0:
        return "A thing."
    return f"A {ADJECTIVES[seed % 7]} {colour_in(body) if seed % 2 else 'old'} thing."


class StandIn:
    """Says `text(body, seed)`, at -0.5 nats a word, unless `intercept(body)` gives an `Answer`."""

    def __init__(self):
        self.models, self.text, self.intercept = ["tiny"], usual_text, lambda body: None
        self.most_choices, self.gives_logprobs = 100, True
        self.rewrite = lambda choice: choice
        self.headers, self.bodies, self.served = [], [], []
        stand_in = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                stand_in.headers.append(self.headers)
                self.send(Answer(200, {"data": [{"id": name} for name in stand_in.models]}))

            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["content-length"])))
                stand_in.headers.append(self.headers)
                stand_in.bodies.append(body)
                self.send(stand_in.intercept(body) or stand_in.completion(body))

            def send(self, answer):
                if not answer.status:
                    return
                is_json = not isinstance(answer.body, str)
                content = (json.dumps(answer.body) if is_json else answer.body).encode()
                self.send_response(answer.status)
                usual = {"content-type": "application/json" if is_json else "text/html"}
                for name, value in (usual | answer.headers).items():
                    self.send_header(name, value)
                self.send_header("content-length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

            def log_message(self, *_):
                pass

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def completion(self, body):
        choices = []
        for index in range(min(body.get("n", 1), self.most_choices)):
            seed = body.get("seed", 0) + index
            self.served.append((json.dumps(body["messages"]), seed))
            tokens = re.findall(r"\n| ?[^ \n]+", self.text(body, seed))
            kept = tokens[: body.get("max_tokens") or body["max_completion_tokens"]]
            choice = {
                "message": {"role": "assistant", "content": "".join(kept)},
                "finish_reason": "stop" if kept == tokens else "length",
            }
            if self.gives_logprobs and body.get("logprobs"):
                choice["logprobs"] = {"content": [{"token": t, "logprob": -0.5} for t in kept]}
            choices.append(self.rewrite(choice))
        return Answer(200, {"choices": choices})

    def stop(self):
        self._http.shutdown()
        self._http.server_close()
