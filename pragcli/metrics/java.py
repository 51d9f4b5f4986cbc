"""Runs the Java programs inside pycocoevalcap: the Stanford tokenizer, METEOR and SPICE.

Its own wrappers write into site-packages, ignore failures and can hang, so we run the jars.
"""

import json
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pycocoevalcap

from pragcli.core.errors import UserError
from pragcli.core.text import tidy
from pragcli.metrics.overlap import References
from pragcli.metrics.tokens import without_punctuation
from pragcli.metrics.uncertainty import Measure

HOME = Path(next(iter(pycocoevalcap.__path__)))
_JAVA = ("java", "-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8")
_SECONDS = 3600
_SHOWN = 600  # characters
_METEOR_SECONDS_A_LINE = 300
_NEWEST_JAVA_FOR_SPICE = 14  # later ones lack the JavaScript engine that it writes results with


def require_java(purpose: str) -> None:
    if shutil.which("java") is None:
        raise UserError(f"{purpose} needs Java, and there is no `java` on the PATH.")


def require_spice() -> None:
    require_java("SPICE")
    if not (HOME / "spice/lib/stanford-corenlp-3.6.0-models.jar").is_file():
        raise UserError(
            f"SPICE needs Java {_NEWEST_JAVA_FOR_SPICE} or older and a download of 384 MB: python "
            '-c "from pycocoevalcap.spice.get_stanford_models import *; get_stanford_models()"'
        )
    version = re.search(r'version "(?:1\.)?(\d+)', _run("Java", ["-version"]).stderr)
    if version and int(version[1]) > _NEWEST_JAVA_FOR_SPICE:
        raise UserError(f"SPICE needs Java {_NEWEST_JAVA_FOR_SPICE} or older, not {version[1]}.")


def stanford_tokenize(texts: Sequence[str]) -> list[str]:
    jar = HOME / "tokenizer/stanford-corenlp-3.4.1.jar"
    arguments: list[str | Path] = ["-cp", jar, "edu.stanford.nlp.process.PTBTokenizer"]
    text = "".join(f"{tidy(text)}\n" for text in texts)
    output = _run("The Stanford tokenizer", [*arguments, "-preserveLines", "-lowerCase"], text)
    lines = output.stdout.removesuffix("\n").split("\n")
    if len(lines) != len(texts):
        raise UserError(
            f"The Stanford tokenizer gave {len(lines)} lines for {len(texts)} captions."
            + _wrote(output.stderr, output.stdout)
        )
    return [without_punctuation(line.split()) for line in lines]


def spice(captions: Sequence[str], references: References) -> Measure:
    pairs = enumerate(zip(captions, references, strict=True))
    entries = [{"image_id": n, "test": caption, "refs": each} for n, (caption, each) in pairs]
    with tempfile.TemporaryDirectory() as folder:
        input_file, output_file = Path(folder, "in.json"), Path(folder, "out.json")
        input_file.write_text(json.dumps(entries))
        jar = HOME / "spice/spice-1.0.jar"
        _run("SPICE", ["-Xmx8G", "-jar", jar, input_file, "-out", output_file, "-silent"])
        scores = {
            e["image_id"]: e["scores"]["All"]["f"] for e in json.loads(output_file.read_text())
        }
    return Measure.mean_of([scores[number] for number in range(len(captions))])


class Meteor:
    """Scores many sets of captions with one METEOR process, which takes ten seconds to start."""

    def __init__(self) -> None:
        jar = HOME / "meteor/meteor-1.5.jar"
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115, as `close` closes it
        self._process = subprocess.Popen(
            [*_JAVA, "-Xmx2G", "-jar", str(jar), "-", "-", "-stdio", "-l", "en", "-norm"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            encoding="utf-8",
        )

    def __call__(self, captions: Sequence[str], references: References) -> Measure:
        statistics = [
            self._ask(["SCORE", *(tidy(text.replace("|", " ")) for text in (*each, caption))], 1)[0]
            for caption, each in zip(captions, references, strict=True)
        ]
        *each_caption, corpus = map(float, self._ask(["EVAL", *statistics], len(captions) + 1))
        # The corpus figure is not the captions' mean. They give its spread, moved to centre on it.
        return Measure(np.array(each_caption) - np.mean(each_caption) + corpus)

    def close(self) -> None:
        self._process.kill()
        with suppress(OSError):
            self._process.communicate()
        self._errors.close()

    def _ask(self, fields: Sequence[str], count: int) -> list[str]:
        assert self._process.stdin and self._process.stdout
        watchdog = threading.Timer(_METEOR_SECONDS_A_LINE, self._process.kill)
        watchdog.start()
        try:
            with suppress(OSError):  # if it has ended, what it wrote can still be read
                print(" ||| ".join(fields), file=self._process.stdin, flush=True)
            lines = [self._process.stdout.readline().strip() for _ in range(count)]
        finally:
            watchdog.cancel()
        if not all(re.fullmatch(r"[0-9.E -]+", line) for line in lines):
            self._process.kill()
            self._errors.seek(0)
            raise UserError(
                "METEOR failed or stopped answering. It needs Java with 2 GB of memory."
                + _wrote(self._errors.read().decode(errors="replace"), "\n".join(lines))
            )
        return lines


def _run(name: str, arguments: Sequence[str | Path], text: str = "") -> subprocess.CompletedProcess:
    try:
        result = subprocess.run(
            [*_JAVA, *arguments],
            input=text,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise UserError(f"{name} did not end within {_SECONDS} seconds.") from None
    if result.returncode:
        raise UserError(f"{name} failed.{_wrote(result.stderr, result.stdout)}")
    return result


def _wrote(*streams: str) -> str:
    """Return Java's own words for a message: the start and the end of each stream."""
    texts = [text.strip() for text in streams if text.strip()]
    shown = [t if len(t) <= 2 * _SHOWN else f"{t[:_SHOWN]}\n...\n{t[-_SHOWN:]}" for t in texts]
    return "\n".join([" Java wrote:", *shown]) if shown else ""
