"""Times `describe` as a whole process with empty caches, against the release 0.1."""

import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, NamedTuple

import httpx
import torch
import typer
from tabulate import tabulate

from pragcli.core.devices import dtype_name, resolve_device, resolve_dtype
from pragcli.core.sequences import grouped
from pragcli.demo.drawn_birds import draw_birds
from pragcli.models.presets import DESCRIBING_SPEAKER
from pragcli.tables.reading import read_table

ROOT, RELEASE, PHOTOS = Path(__file__).parents[1], "e255d04", 32

PLAIN = "Write a short caption for this photo."

# The literal captions alone, by transformers' own greedy search.
GENERATE = """
import pathlib, sys, torch, transformers as hf
from PIL import Image
name, folder, device, dtype = sys.argv[1:]
model = hf.AutoModelForImageTextToText.from_pretrained(name, dtype=dtype).to(device)
processor = hf.AutoProcessor.from_pretrained(name, do_image_splitting=False)
images = [[Image.open(path).convert("RGB")] for path in sorted(pathlib.Path(folder).iterdir())]
text = "<|im_start|>User:<image>List the three main objects in this photo.<end_of_utterance>\\n"
inputs = processor(text=[text + "Assistant: A photo of"] * len(images), images=images, return_tensors="pt")
model.generate(**inputs.to(device, dtype=model.dtype), max_new_tokens=20)
"""  # noqa: E501


class Timing(NamedTuple):
    seconds: float
    first: float
    megabytes: float
    captions: dict[str, str]


def gather_photos(data, folder):
    """Copy four photos from each of eight of PhotoBook's val groups, or else draw some birds."""
    if (table := data / "photobook/groups.csv").exists():
        rows = read_table(table, {name: (name,) for name in ("image", "group", "split")})
        val = (row for row in rows if row.text("split") == "val")
        groups = sorted(grouped(val, lambda row: row.text("group")).items())[:8]
        photos = [table.parent / "images" / row.text("image") for _, g in groups for row in g[:4]]
    else:
        print(f"There is no {table}, so the photos are drawn birds.")
        draw_birds(folder.parent / "birds", photos_a_species=3)
        photos = sorted((folder.parent / "birds").rglob("*.jpg"))[:PHOTOS]
    folder.mkdir()
    for photo in photos:
        shutil.copy(photo, folder)


def timed(arguments, code):
    """Run a Python process that imports pragcli from `code`, and time it."""
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"PYTHONPATH": str(code), "PRAGCAP_CACHE": cache}
        command, began = [sys.executable, *map(str, arguments)], time.perf_counter()
        process = subprocess.Popen(command, cwd=cache, env=environment, stdout=subprocess.PIPE)
        lines = [(time.perf_counter() - began, json.loads(line)) for line in process.stdout]
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        assert status == 0, command
        megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        captions = {Path(row["image"]).name: row["caption"] for _, row in lines}
        return Timing(seconds, lines[0][0] if lines else seconds, megabytes, captions)


@contextmanager
def llama_server(model, projector):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["llama-server", "-m", model, "--mmproj", projector, "--port", str(port)]
    command += ["--threads", str(torch.get_num_threads())]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            client = httpx.Client(transport=httpx.HTTPTransport(retries=8))
            while client.get(f"http://127.0.0.1:{port}/health").is_error:
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def main(
    data: Path = Path("data"),
    device: str = "cpu",
    repeats: int = 3,
    only: Annotated[list[str] | None, typer.Option(help="The rows to time.")] = None,
    gguf: Annotated[
        tuple[str, str] | None, typer.Option(help="SmolVLM and its projector, for llama-server.")
    ] = None,
    float32: Annotated[bool, typer.Option(help="Act as on a CPU without bfloat16.")] = False,
    captions: Annotated[Path | None, typer.Option(help="Keep each row's captions here.")] = None,
):
    dtype = "float32" if float32 else dtype_name(resolve_dtype("auto", resolve_device(device)))
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        released, photos = Path(scratch, RELEASE), Path(scratch, "photos")
        subprocess.run(["git", "archive", "-o", f"{released}.tar", RELEASE], cwd=ROOT, check=True)
        shutil.unpack_archive(f"{released}.tar", released)
        gather_photos(data, photos)
        describe = ["-m", "pragcli", "describe", photos, "--json", "--device", device]
        rows = {
            "0.1": ([*describe, "--dtype", dtype], released),
            "default": (describe, ROOT),
            "no-risk": ([*describe, "--risk", "none"], ROOT),
            "generate": (["-c", GENERATE, DESCRIBING_SPEAKER, photos, device, dtype], ROOT),
        }
        rows = {name: row for name, row in rows.items() if not only or name in only}
        runs = {name: [] for name in rows}
        for _ in range(repeats):  # in turns, so that drift hits all alike
            for name, row in rows.items():
                runs[name].append(timed(*row))
                print(f"{name}: {runs[name][-1].seconds:.0f} seconds", file=sys.stderr)
        if gguf:  # once, since the server keeps what it has seen
            url = stack.enter_context(llama_server(*gguf))
            plain = ["--speaker", url, "--method", "literal", "--max-length", 20, "--prompt", PLAIN]
            runs["llama.cpp"] = [timed([*describe, *plain], ROOT)]
    seconds = {name: statistics.median(run.seconds for run in each) for name, each in runs.items()}
    first = next(iter(seconds.values()))
    table = [
        [name, seconds[name], seconds[name] / first, each[-1].first, each[-1].megabytes]
        for name, each in runs.items()
    ]
    headers = [f"{PHOTOS} photos", "seconds", "ratio", "to the first caption", "peak MB"]
    print(tabulate(table, headers, "github", floatfmt=("", ".1f", ".2f", ".1f", ".0f")))
    if captions:
        captions.write_text(json.dumps({name: each[-1].captions for name, each in runs.items()}))


if __name__ == "__main__":
    typer.run(main)
