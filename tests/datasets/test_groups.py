import pytest

from pragcli.core.sequences import shuffled
from pragcli.datasets.folder import read_folder
from pragcli.datasets.groups import read_groups
from pragcli.items.workspace import Workspace
from tests.conftest import TINY_ENCODER, real_data


@pytest.fixture
def folder(birds):
    return birds / "CUB_200_2011/images"


@pytest.fixture
def members(folder):
    """Five photos of each of four species."""
    return {
        species.name: [f"{species.name}/{photo.name}" for photo in sorted(species.iterdir())[:5]]
        for species in sorted(folder.iterdir())[:4]
    }


def table(tmp_path, *rows):
    (path := tmp_path / "groups.csv").write_text("\n".join(rows), "utf-8")
    return path


def test_each_photo_faces_others_of_its_group(pragcap, folder, members, tmp_path):
    splits = dict(zip(members, ["val", "test", "test", "test"], strict=True))
    rows = [f"{id_.split('/')[1]},{g},{splits[g]}" for g, ids in members.items() for id_ in ids]
    groups = table(tmp_path, "image,group,split", *rows)
    facts = pragcap.json("prep-images", folder, "--groups", groups, *TINY_ENCODER)
    assert facts["items"] == {"train": 0, "val": 5, "test": 15}
    assert facts["trials"] == {"groups val": 5, "groups test": 15}
    for trial in Workspace(pragcap.run).trial_set(None, "test").trials:
        others = sorted(set(members[trial.id.split("/")[0]]) - {trial.id})
        assert [d.item for d in trial.distractors] == shuffled(others, 0, trial.id)[:3]


def test_whole_groups_share_a_split(pragcap, folder, members, tmp_path):
    groups = table(tmp_path, "image,group", *(f"{i},{g}" for g in members for i in members[g]))
    printed = pragcap("prep-images", folder, "--groups", groups, "--distractors", 9, *TINY_ENCODER)
    assert "too small" in printed.stderr
    workspace = Workspace(pragcap.run)
    trials = workspace.trial_set("groups", "val").trials
    assert len(trials) == 10 and {len(trial.distractors) for trial in trials} == {4}
    assert {workspace.items[d.item].split for t in trials for d in t.distractors} == {"val"}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["{0},a,val", "{0},b,val"], "line 3"),
        (["{0},a,val", "{1},b,val"], "two photos"),
        (["{0},a,val", "{1},,val"], "'group' is empty"),
        (["{0},a,val", "{1},a,"], "'split' is empty"),
        (["other.jpg,a,val"], "None of the photos"),
    ],
)
def test_a_bad_table_is_refused(pragcap, folder, members, tmp_path, rows, message):
    ids = next(iter(members.values()))
    groups = table(tmp_path, "image,group,split", *(row.format(*ids) for row in rows))
    assert message in pragcap.error("prep-images", folder, "--groups", groups)


def test_distractors_need_groups(pragcap, folder):
    assert "--groups" in pragcap.error("prep-images", folder, "--distractors", 2)


def test_photobooks_groups():
    root = real_data("photobook")
    items, groups = read_groups(root / "groups.csv", read_folder(root / "images", None))
    assert (len(items), len(set(groups.values()))) == (354, 30)
    assert sum(item.split == "val" for item in items) == 116
