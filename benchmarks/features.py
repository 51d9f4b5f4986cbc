"""Feature extraction and the neighbour search."""

import tempfile
from functools import partial
from pathlib import Path

import faiss
import numpy as np
import torch
from PIL import Image

from benchmarks.timing import Row
from pragcli.core.records import Item
from pragcli.demo.drawn_birds import draw_birds
from pragcli.models.encoders.extraction import Extractor
from pragcli.models.encoders.timm_encoder import TimmEncoder
from pragcli.photos.opening import open_photo
from pragcli.run.features import CHUNK_PHOTOS, FeatureCache, write_chunk
from pragcli.trials.neighbours import nearest


def extraction(bench):
    encoder = TimmEncoder("resnet18", pretrained=False).to(bench.device)
    with tempfile.TemporaryDirectory() as scratch:
        draw_birds(folder := Path(scratch), photos_a_species=8)
        photos, grain = sorted(folder.rglob("*.jpg")), Image.effect_noise((500, 375), 60)
        for path in photos:  # the size of CUB's photos, with grain so that they decode no faster
            enlarged = open_photo(path).resize(grain.size)
            Image.blend(enlarged, grain.convert("RGB"), 0.15).save(path, quality=90)
        items = [Item(id=str(path), split="val", image=str(path)) for path in photos]
        pixels = torch.stack([encoder.pixels(open_photo(path)) for path in photos])
        scaled = (pixels.to(bench.device) - encoder.mean) / encoder.std
        batches = scaled.contiguous(memory_format=torch.channels_last).split(
            8 if scaled.is_cpu else 64
        )

        @torch.inference_mode()
        def bare():
            return torch.cat([encoder.backbone.forward_features(batch) for batch in batches])

        bare()
        ours = partial(Extractor(encoder, folder).write, folder / "0.h5", items)
        seconds, (_, expected) = bench.race(ours, bare)
        stored = FeatureCache(folder).read("pooled", [item.id for item in items])
    np.testing.assert_allclose(stored, expected.mean((2, 3)).cpu(), rtol=1e-2, atol=1e-3)
    work = f"ResNet-18 features of {len(items)} JPEG files, 500x375"
    yield Row(work, seconds[0], "the bare forward pass", seconds[1], 1 / 0.85)


def write_vectors(folder, count, width):
    rng, ids = np.random.default_rng(0), list(map(str, range(count)))
    for start in range(0, count, CHUNK_PHOTOS):
        chunk = ids[start : start + CHUNK_PHOTOS]
        rows = rng.random((len(chunk), width), np.float32)
        write_chunk(folder / f"{start:06d}.h5", chunk, {"pooled": rows})
    return ids


def neighbours(bench):
    with tempfile.TemporaryDirectory() as scratch:
        ids = write_vectors(Path(scratch), 40_000, 4096)
        cache, index = FeatureCache(Path(scratch)), faiss.IndexFlatL2(4096)
        index.add(cache.read("pooled", ids).astype(np.float32))
        queries = cache.read("pooled", ids[:1000]).astype(np.float32)

        def vectors(block):
            return torch.from_numpy(cache.read("pooled", block)).to(bench.device)

        ours = partial(nearest, ids[:1000], ids, vectors, 1)
        seconds, (found, (squares, _)) = bench.race(ours, partial(index.search, queries, 2))
    np.testing.assert_allclose([row[0][1] ** 2 for row in found.values()], squares[:, 1], rtol=1e-4)
    work = "neighbours of 1,000 among 40,000 x 4,096"
    yield Row(work, seconds[0], "faiss's exact index", seconds[1], 1.2)
