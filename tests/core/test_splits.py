"""Stored runs are keyed by their splits, so a seed must keep drawing the same ones."""

from pragcli.core.records import Item
from pragcli.core.splits import assign_splits

ITEMS = [Item(id=str(n), split="", image=f"{n // 2}.jpg", captions=("a",)) for n in range(12)]


def splits_of(items):
    return " ".join(item.split for item in items)


def test_a_seed_draws_the_splits_that_it_always_did():
    items, how = assign_splits(ITEMS, None, 3)
    assert splits_of(items) == "test train train train train train train val val train test train"
    assert how == "random with seed 3, 2 photos each for val and test"


def test_the_regions_of_a_photo_share_its_split():
    items, _ = assign_splits(ITEMS, None, 3, {item.id: item.image for item in ITEMS})
    assert splits_of(items[::2]) == splits_of(items[1::2]) == "train val train test val test"
