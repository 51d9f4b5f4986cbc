"""Times `describe` as a whole process with empty caches, against the release ceb56c7."""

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
from typing import Annotated

import httpx
import torch
import typer
from tabulate import tabulate

from pragcli.core.devices import resolve_device, resolve_dtype
from pragcli.core.sequences import grouped
from pragcli.demo.drawn_birds import draw_birds
from pragcli.models.presets import DEFAULT_SPEAKER
from pragcli.tables.reading import read_table

ROOT, RELEASE, PHOTOS = Path(__file__).parents[1], "ceb56c7", 16

# The literal captions alone, by transformers' own search.
GENERATE = """
import pathlib, sys, torch, transformers as hf
from PIL import Image
name, folder, device, dtype = sys.argv[1:]
model = hf.AutoModelForImageTextToText.from_pretrained(name, dtype=dtype).to(device)
processor = hf.AutoProcessor.from_pretrained(name, do_image_splitting=False)
images = [[Image.open(path).convert("RGB")] for path in sorted(pathlib.Path(folder).iterdir())]
text = "<|im_start|>User:<image>Write a short caption for this photo.<end_of_utterance>\\n"
inputs = processor(text=[text + "Assistant: A photo of"] * len(images), images=images, return_tensors="pt")
model.generate(**inputs.to(device, dtype=model.dtype), num_beams=3, max_new_tokens=30, length_penalty=0)
"""  # noqa: E501


def gather_photos(data, folder):
    """Copy four photos from each of four of PhotoBook's val groups, or else draw some birds."""
    if (table := data / "photobook/groups.csv").exists():
        rows = read_table(table, {name: (name,) for name in ("image", "group", "split")})
        val = (row for row in rows if row.text("split") == "val")
        groups = sorted(grouped(val, lambda row: row.text("group")).items())[:4]
        photos = [table.parent / "images" / row.text("image") for _, g in groups for row in g[:4]]
    else:
        print(f"There is no {table}, so the photos are drawn birds.")
        draw_birds(folder.parent / "birds", photos_a_species=2)
        photos = sorted((folder.parent / "birds").rglob("*.jpg"))[:PHOTOS]
    folder.mkdir()
    for photo in photos:
        shutil.copy(photo, folder)


def timed(arguments, code):
    """Return a Python process's seconds, its peak memory in MB, and its captions."""
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile() as printed:
        environment = os.environ | {"PYTHONPATH": str(code), "PRAGCAP_CACHE": cache}
        command, began = [sys.executable, *map(str, arguments)], time.perf_counter()
        process = subprocess.Popen(command, cwd=cache, env=environment, stdout=printed)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        assert status == 0, command
        printed.seek(0)
        megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return seconds, megabytes, [json.loads(line)["caption"] for line in printed]


@contextmanager
def llama_server(model, projector):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["llama-server", "-m", model, "--mmproj", projector, "--port", str(port)]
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
    only: Annotated[list[str] | None, typer.Option(help="Rows to time beside the release.")] = None,
    gguf: Annotated[
        tuple[str, str] | None, typer.Option(help="SmolVLM and its projector, for llama-server.")
    ] = None,
):
    dtype = resolve_dtype("auto", resolve_device(device))
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        released, photos = Path(scratch, RELEASE), Path(scratch, "photos")
        subprocess.run(["git", "archive", "-o", f"{released}.tar", RELEASE], cwd=ROOT, check=True)
        shutil.unpack_archive(f"{released}.tar", released)
        gather_photos(data, photos)
        describe = ["-m", "pragcli", "describe", photos, "--json", "--device", device]
        bounded = [*describe, "--speaker", DEFAULT_SPEAKER, "--method", "bounded-is"]
        generate = ["-c", GENERATE, DEFAULT_SPEAKER, photos, device, str(dtype).split(".")[1]]
        rows = {
            RELEASE: (bounded, released, None),
            "bounded-is": (bounded, ROOT, 0.75 if dtype == torch.float32 else 0.5),
            "default": (describe, ROOT, 2),
            "generate": (generate, ROOT, None),
        }
        rows = {name: row for name, row in rows.items() if not only or name in (RELEASE, *only)}
        runs = {name: [] for name in rows}
        for _ in range(repeats):  # in turns, so that drift hits all alike
            for name, (arguments, code, _) in rows.items():
                runs[name].append(timed(arguments, code))
        if gguf and shutil.which("llama-server"):  # once, since the server keeps what it has seen
            url = stack.enter_context(llama_server(*gguf))
            rows["llama.cpp"] = ([*describe, "--speaker", url, "--method", "literal"], ROOT, None)
            runs["llama.cpp"] = [timed(*rows["llama.cpp"][:2])]
    seconds = {name: statistics.median(run[0] for run in each) for name, each in runs.items()}
    table = [
        [name, seconds[name], seconds[name] / seconds[RELEASE], rows[name][2], each[-1][1]]
        for name, each in runs.items()
    ]
    headers = [f"{PHOTOS} photos, {dtype}", "seconds", "ratio", "at most", "peak MB"]
    print(tabulate(table, headers, "github", floatfmt=("", ".1f", ".2f", ".2f", ".0f")))
    if "bounded-is" in runs:
        same = map(str.__eq__, runs[RELEASE][-1][2], runs["bounded-is"][-1][2])
        print(f"{sum(same)} of bounded-is's {PHOTOS} captions are the release's.")


if __name__ == "__main__":
    typer.run(main)
