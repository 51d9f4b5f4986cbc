import shutil
from collections import Counter

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader

from pragcli.datasets import photo_features
from pragcli.datasets.cub import CubFolder, read_cub, species_name
from pragcli.items.workspace import Workspace
from pragcli.models.encoders.timm_encoder import TimmEncoder
from pragcli.photos.opening import open_photo
from pragcli.run.features import FeatureCache, write_chunk
from pragcli.trials.justify import families
from tests.conftest import TINY_ENCODER, real_data


@pytest.fixture
def own_birds(birds, tmp_path):
    return shutil.copytree(birds, tmp_path / "birds")


def test_the_real_data_has_the_papers_families_and_split():
    cub = CubFolder.find(real_data("cub"))
    groups = families(map(species_name, cub.listing("classes.txt").values()))
    assert (len(groups), len(groups["Warbler"])) == (37, 25)
    items = read_cub(cub, None, crop=True, seed=0)
    assert Counter(item.split for item in items) == {"train": 4402, "val": 500, "test": 1000}
    assert {len(item.captions) for item in items} == {10}
    official = cub.listing("train_test_split.txt")
    assert {official[item.id] for item in items if item.split != "train"} == {"0"}


def test_the_quirks_of_the_download_are_read_as_they_are(own_birds, caplog):
    texts = sorted((own_birds / "text_c10").glob("*/*"))
    photos = sorted((own_birds / "CUB_200_2011/images").glob("*/*"))
    texts[0].write_text("a\ufffd\ufffdred\ufffd\ufffdbird\n\n", encoding="utf-8")
    texts[1].unlink()
    photos[2].unlink()
    texts[0].parent.rename(texts[0].parent.with_name(texts[0].parent.name.upper()))
    items = read_cub(CubFolder.find(own_birds), None, crop=False, seed=0)
    assert [item.id for item in items[:3]] == ["1", "2", "4"]
    assert [item.captions for item in items[:2]] == [("a red bird",), ()]
    assert "1 listed or captioned photos that are absent" in caplog.text
    assert photos[2].stem.lower() in caplog.text


def test_a_box_may_pass_the_edge(tmp_path):
    Image.new("RGB", (40, 30)).save(tmp_path / "a.png")
    assert open_photo(tmp_path / "a.png", (30, -5, 25, 20)).size == (10, 15)


def test_vgg_gives_the_papers_layers(monkeypatch):
    # The layers' own random weights will do, and timm takes seconds to draw them again.
    monkeypatch.setattr(torch.nn.init, "normal_", lambda weights, *_, **__: weights)
    encoder = TimmEncoder("vgg16", pretrained=False)
    pixels = encoder.pixels(Image.effect_noise((300, 200), 60).convert("RGB"))[None]
    seen = {}
    conv5_3, fc7 = encoder.backbone.features[28], encoder.backbone.pre_logits.fc2
    for name, layer in (("conv5", conv5_3), ("fc7", fc7)):
        layer.register_forward_hook(lambda _, __, out, name=name: seen.update({name: out.relu()}))
    with torch.inference_mode():
        features = encoder(pixels)
    assert (features["grid"].shape, features["pooled"].shape) == ((1, 196, 512), (1, 4096))
    assert torch.equal(features["grid"][0, 15], seen["conv5"][0, :, 1, 1])
    assert torch.equal(features["pooled"], seen["fc7"].flatten(1))


@pytest.mark.parametrize(
    ("name", "places"), [("test_vit", 100), ("test_convnext", 25), ("test_mambaout", 25)]
)
def test_other_kinds_of_encoder_give_a_grid(name, places):
    encoder = TimmEncoder(name, pretrained=False)
    features = encoder(encoder.pixels(Image.new("RGB", (50, 50)))[None])
    assert features["grid"].shape == (1, places, encoder.backbone.num_features)
    assert features["pooled"].ndim == 2


def test_a_corrupt_photo_is_named_and_the_work_is_kept(pragcap, own_birds, monkeypatch):
    monkeypatch.setattr(photo_features, "CHUNK_PHOTOS", 50)
    broken = sorted((own_birds / "CUB_200_2011/images").glob("*/*"))[120]
    broken.write_bytes(broken.read_bytes()[:300])
    assert broken.name in pragcap.error("prep-cub", own_birds, *TINY_ENCODER)
    assert "half prepared" in pragcap.error("train")
    done = {path.name: path.stat().st_mtime_ns for path in pragcap.run.rglob("*.h5")}
    assert len(done) == 2
    facts = pragcap.json("prep-cub", own_birds, *TINY_ENCODER, "--skip-bad")
    assert facts["skipped"] == [f"{broken.parent.name}/{broken.name}"]
    assert sum(facts["items"].values()) == 143
    assert done.items() < {p.name: p.stat().st_mtime_ns for p in pragcap.run.rglob("*.h5")}.items()


def test_cached_features_are_those_of_the_cropped_photo(pragcap, birds):
    pragcap("prep-cub", birds, "--crop", *TINY_ENCODER)
    space, encoder = Workspace(pragcap.run), TimmEncoder("test_resnet", pretrained=False)
    item = space.items["77"]
    crop = open_photo(space.photos / item.image, item.box)
    assert crop.width < 128
    expected = encoder(encoder.pixels(crop)[None])["grid"].detach().numpy()
    cached = space.features.read("grid", ["77"])
    assert cached.dtype == np.float16
    np.testing.assert_allclose(cached, expected, rtol=2e-3, atol=1e-4)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("memory", [0, 10**6])
def test_the_cache_reads_in_any_order_and_in_workers(tmp_path, memory):
    for number, ids in enumerate(["abc", "de"]):
        rows = np.array([[ord(id_)] * 2 for id_ in ids])
        write_chunk(tmp_path / f"{number}.h5", list(ids), {"pooled": rows})
    cache = FeatureCache(tmp_path, memory)

    def read(ids):
        return "".join(chr(int(row[0])) for row in cache.read("pooled", ids))

    assert read("eaecb") == "eaecb"
    loader = DataLoader("ddaebc", 3, num_workers=1, collate_fn=read, multiprocessing_context="fork")
    assert list(loader) == ["dda", "ebc"]


def test_trials_stay_in_the_family_and_share_no_photo(trained):
    trained("build-justify", "--name", "many", "--distractors", 5)
    space = Workspace(trained.run)
    val, test = (space.trial_set("many", split).trials for split in ("val", "test"))
    assert (len(val), len(test)) == (24, 48)
    assert not {t.target.item for t in val} & {t.target.item for t in test}
    for trial in val + test:
        assert len(set(trial.candidates)) == 4
        assert len({context.label.split()[-1] for context in trial.candidates}) == 1
        assert len(trial.references) == 3
        assert set(trial.references) <= set(space.items[trial.target.item].captions)


def test_proxy_references_name_the_mark_more_often_than_other_captions(finished_run):
    space = Workspace(finished_run.run)
    parts = {"crowned": "crown", "throated": "throat", "billed": "bill"}

    def share(sentences_of):
        return np.mean(
            [
                f"{colour.lower()} {parts[look]}" in sentence
                for trial in space.trial_set(None, "test").trials
                for colour, look, _ in [trial.target.label.split()]
                for sentence in sentences_of(trial)
            ]
        )

    assert share(lambda t: t.references) > 2 * share(lambda t: space.items[t.target.item].captions)


def test_human_justifications_are_attached(trained, tmp_path):
    space = Workspace(trained.run)
    photo, seen = space.split("test")[0], space.split("train")[0]
    file = tmp_path / "said.csv"
    file.write_text(
        "Image;Distractor;Justification\n"
        f"{photo.image.split('/')[1].upper()};002.Blue_crowned_Warbler;a red crown\n"
        f"{photo.id};blue-crowned warbler;red on top\n"
        f"{seen.image};Blue crowned Warbler;trained on\n"
    )
    result = trained("build-justify", "--name", "human", "--references", file)
    assert seen.image in result.stderr
    [trial] = Workspace(trained.run).trial_set("human", "test").trials
    assert trial.references == ("a red crown", "red on top")
    assert trial.distractors[0].label == "Blue crowned Warbler"
    file.write_text(f"image,distractor,justification\n{photo.id},Dodo,extinct\n")
    assert "line 2: the run has no" in trained.error("build-justify", "--references", file)
