import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from pragcli.core.records import Item
from pragcli.items.workspace import Workspace
from pragcli.trials import neighbours
from pragcli.trials.pairs import word_overlap
from pragcli.trials.shared_objects import shared_object_trials
from tests.conftest import TINY_ENCODER


def test_blocked_search_equals_the_full_matrix(monkeypatch):
    monkeypatch.setattr(neighbours, "_QUERIES_AT_ONCE", 7)
    monkeypatch.setattr(neighbours, "_CANDIDATES_AT_ONCE", 13)
    points = torch.randn(54, 9, generator=torch.Generator().manual_seed(0))
    points[50] = points[3]
    ids, sizes = list(map(str, range(54))), []

    def vectors(block):
        sizes.append(len(block))
        return points[list(map(int, block))]

    found = neighbours.nearest(ids, ids, vectors, 4)
    distances = cdist(points, points)
    distances[distances == 0] = np.inf
    for row, id_ in enumerate(ids):
        expected = np.sort(distances[row])[:4]
        assert [far for _, far in found[id_]] == pytest.approx(expected, rel=1e-4)
        assert [distances[row, int(other)] for other, _ in found[id_]] == list(expected)
    assert max(sizes) == 13


def test_word_overlap():
    assert word_overlap("A dog and a cat.", "a dog runs") == 2 / 5


def ranks(run, name):
    """How near each trial's distractors are to its target, 1 for the nearest."""
    space = Workspace(run.run)
    ids = [item.id for item in space.split("val")]
    points = space.read("pooled", ids).astype(float)
    order = cdist(points, points).argsort().argsort()
    trials = space.trial_set(name, "val").trials
    return [
        [order[ids.index(t.target.item), ids.index(d.item)] for d in t.distractors] for t in trials
    ]


def test_easy_and_hard_pairs(photo_run):
    easy, hard = photo_run.json("mine-pairs", "--split", "val", "--size", 4)["sets"]
    assert (easy["trials"], hard["trials"]) == (8, 8)
    assert ranks(photo_run, "easy")[::2] == ranks(photo_run, "hard")[::2] == [[1]] * 4
    lines = photo_run.lines("decode", "--method", "literal", "--trials", "alone", "--split", "val")
    said = {line["id"]: line["caption"] for line in lines}

    def overlaps(name):
        trials = Workspace(photo_run.run).trial_set(name, "val").trials
        assert [t.candidates for t in trials[::2]] == [t.candidates[::-1] for t in trials[1::2]]
        return [word_overlap(*(said[c.item] for c in t.candidates)) for t in trials[::2]]

    chosen = overlaps("hard")
    assert hard["identical"] == chosen.count(1)
    photo_run("mine-pairs", "--force")
    assert chosen == sorted(overlaps("easy"), reverse=True)[:4]


def test_the_hard_set_is_at_most_the_harder_half(photo_run):
    easy, hard = photo_run.json("mine-pairs")["sets"]
    assert hard["pairs"] == easy["pairs"] // 2 > 0


def test_other_distractors(photo_run):
    photo_run("mine-pairs", "--neighbour", 3, "--size", 5)
    photo_run("mine-pairs", "--cluster", 4, "--size", 5)
    photo_run("mine-pairs", "--random")
    assert ranks(photo_run, "neighbour-3")[::2] == [[3]] * 5
    assert ranks(photo_run, "clusters-4") == [[1, 2, 3]] * 5
    assert np.mean(ranks(photo_run, "random")) > 3
    assert "too few" in photo_run.error("mine-pairs", "--cluster", 40)
    assert "--trials clusters-4|neighbour-3|random" in photo_run.error("decode")


def test_without_a_speaker_only_the_easy_set_is_written(pragcap, birds):
    pragcap("prep-images", birds / "CUB_200_2011/images", *TINY_ENCODER)
    result = pragcap("mine-pairs", "--split", "val")
    assert "hard set needs a speaker" in result.stderr
    assert result.stdout.startswith("easy val")


def test_a_users_own_pairs(photo_run, tmp_path):
    a, b, c = Workspace(photo_run.run).split("test")[:3]
    names = [item.image.split("/")[-1] for item in (a, b, c)]
    table = tmp_path / "pairs.csv"
    rows = "\ufeffMy pairs\r\n Target;Distractor 1;distractor 2\r\n{0};{1};\r\n\r\n{1};{2};{0}\r\n"
    table.write_text(rows.format(*names), "utf-8", newline="")
    photo_run("mine-pairs", "--table", table)
    trials = Workspace(photo_run.run).trial_set("own", "test").trials
    assert [t.candidates for t in trials] == [
        tuple(i.context for i in t) for t in ((a, b), (b, c, a))
    ]
    val = Workspace(photo_run.run).split("val")
    table.write_text(f"""target,distractors\n{val[0].id},"['{val[1].id}', '{val[2].id}']"\n""")
    photo_run("mine-pairs", "--table", table, "--force")
    only = Workspace(photo_run.run).trial_set("own", None)
    assert (only.split, len(only.trials[0].distractors)) == ("val", 2)
    table.write_text(f"target,distractor\n{names[0]},other.jpg\n")
    assert "line 2: the run has no photo 'other.jpg'" in photo_run.error(
        "mine-pairs", "--table", table
    )


def test_clusters_share_an_object_and_no_photo():
    said = ["A dog in the snow", "A red car", "The man is cold"]
    items = [Item(id=str(n), split="val", captions=(said[n % 3],) * 2) for n in range(21)]
    trials = shared_object_trials(items, 3, 100, 0)
    clusters = {frozenset(int(c.item) for c in trial.candidates) for trial in trials}
    assert len(trials) == len({trial.target for trial in trials}) == 3 * len(clusters) == 12
    assert sorted(tuple({n % 3 for n in cluster}) for cluster in clusters) == [
        (0,),
        (0,),
        (2,),
        (2,),
    ]


def test_each_distractor_species_can_have_its_own_trial(trained):
    trained("build-justify", "--name", "each", "--distractors", 2, "--one-by-one", "--photos", 5)
    trained("build-justify", "--name", "all", "--distractors", 2)
    each, together = (
        [
            t
            for split in ("val", "test")
            for t in Workspace(trained.run).trial_set(name, split).trials
        ]
        for name in ("each", "all")
    )
    photos = {trial.target for trial in each}
    expected = [(t.target, d) for t in together for d in t.distractors if t.target in photos]
    assert len(photos) == 5 and [trial.candidates for trial in each] == expected
