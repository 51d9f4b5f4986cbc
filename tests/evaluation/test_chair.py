import json

import pytest

from pragcli.core.files import read_json, write_json, write_jsonl
from pragcli.datasets.objects import read_objects, read_synonyms
from pragcli.metrics.chair import ObjectVocabulary
from tests.conftest import real_data

SYNONYMS = """person, man, baby, passenger
dog, puppy
hot dog
elephant
train
toilet
chair, seat
tie, bow
bus
skis, ski
knife
wine glass
oven, stove, stove top oven
"""
CAPTIONS = {
    1: "Two men walk a puppy past a bus and another bus.",  # 4 mentions, of which 2 are invented
    2: "A man eats hot dogs.",  # 2 mentions
    3: "A sunny day.",
    4: "A dog on a chair.",  # 2 mentions, of which 1 is invented
}
LABELS = {1: ["person", "dog"], 2: ["person", "hot dog"], 3: [], 4: ["dog"]}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "synonyms.txt").write_text(SYNONYMS)
    write_json(tmp_path / "said.json", [{"image_id": n, "caption": c} for n, c in CAPTIONS.items()])
    rows = [{"image": f"COCO_val2014_{n:012}.jpg", "objects": o} for n, o in LABELS.items()]
    write_jsonl(tmp_path / "objects.jsonl", rows)


def chair(pragcap, objects, *options):
    metrics = pragcap.json("score", "said.json", "--objects", objects, *options)["metrics"]
    return metrics["chair_s"]["value"], metrics["chair_i"]["value"]


@pytest.mark.parametrize(
    ("caption", "classes"),
    [
        ("Men with puppies, knives and ties.", ["person", "dog", "knife", "tie"]),
        ("Two hot dogs. A hot, tired dog.", ["hot dog", "dog"]),
        ("A man's dog. The buses and a bus", ["person", "dog", "bus", "bus"]),
        ("Baby elephants and a baby", ["elephant", "person"]),
        ("A passenger train on train tracks", ["train"]),
        ("The seat of the toilet, a toilet seat", ["toilet", "toilet"]),
        ("A seat", ["chair"]),
        ("A bow tie", ["tie"]),
        ("Skis under blue skies", ["skis"]),
        ("Wine glasses by the stoves", ["wine glass", "oven"]),
        ("A stove top oven", ["oven", "oven"]),
        ("", []),
    ],
)
def test_mentions(tmp_path, caption, classes):
    assert ObjectVocabulary(read_synonyms(tmp_path / "synonyms.txt")).mentions(caption) == classes


def test_a_file_needs_no_run_and_no_references(pragcap):
    options = ("--objects", "objects.jsonl", "--synonyms", "synonyms.txt")
    scores = pragcap.json("score", "said.json", *options)
    values = {name: figure["value"] for name, figure in scores["metrics"].items()}
    assert values == {"chair_s": 50, "chair_i": 100 * 3 / 8, "words": (11 + 5 + 3 + 5) / 4}
    assert "objects:file(objects.jsonl)|synonyms:file(synonyms.txt)" in scores["signature"]
    assert not pragcap.run.exists()


def test_without_synonyms_cocos_names_and_plurals_count(pragcap):
    """The mentions are bus twice, hot dog, dog and chair. No photo is labelled bus or chair."""
    assert chair(pragcap, "objects.jsonl") == (50, 60)


def test_what_a_reference_names_is_not_invented(pragcap, tmp_path):
    rows = [{"id": n, "caption": "a seat" if n == 4 else "outside"} for n in CAPTIONS]
    write_jsonl(tmp_path / "references.jsonl", rows)
    options = ("--synonyms", "synonyms.txt", "--references", "references.jsonl")
    assert chair(pragcap, "objects.jsonl", *options) == (25, 25)


def test_cocos_instances_and_csv_give_the_same(pragcap, tmp_path):
    names = ["person", "dog", "hot dog", "bus", "chair"]
    coco = {
        "images": [{"id": n, "file_name": f"{5 - n}.jpg"} for n in LABELS],
        "categories": [{"id": n, "name": name} for n, name in enumerate(names)],
        "annotations": [
            {"image_id": n, "category_id": names.index(name)} for n in LABELS for name in LABELS[n]
        ],
    }
    write_json(tmp_path / "instances.json", coco)
    rows = (f"{n},{'; '.join(objects).title()}\n" for n, objects in LABELS.items())
    (tmp_path / "objects.csv").write_text("Image,Objects\n" + "".join(rows))
    assert chair(pragcap, "instances.json") == chair(pragcap, "objects.csv") == (50, 60)


@pytest.mark.parametrize(
    ("option", "content", "message"),
    [
        ("--objects", '{"image": 1, "objects": ["dog"]}', "does not list these photos: 2, 3, 4"),
        ("--objects", '{"image": 1, "objects": [18]}', "not the name of a class"),
        ("--objects", '{"image": 1, "objects": []}', "lists no objects"),
        ("--objects", '{"images": [], "annotations": []}', "not COCO's instances file"),
        ("--synonyms", "dog, pup\ncat, pup", "line 2: 'pup' already names"),
        ("--synonyms", '{"dog": ["pup"]}', "line 1: expected a class"),
        ("--synonyms", "zebra", "names none of the classes"),
        ("--synonyms", "\n", "lists no classes"),
    ],
)
def test_bad_files_are_refused(pragcap, tmp_path, option, content, message):
    (tmp_path / "bad").write_text(content)
    options = {"--objects": "objects.jsonl", option: "bad"}
    assert message in pragcap.error("score", "said.json", *sum(options.items(), ()))


def test_the_published_lists():
    synonyms = read_synonyms(real_data("chair") / "synonyms.txt")
    vocabulary = ObjectVocabulary(synonyms)
    assert set(synonyms.values()) == read_objects(real_data("chair") / "objects.jsonl").classes
    for pair, word in read_json(real_data("chair") / "double_words.json").items():
        if pair not in ("wine glas", "stove top oven"):  # a stem's misspelling, and three words
            assert vocabulary.mentions(pair) == ([synonyms[word]] if word in synonyms else [])


def test_the_table_holds_what_cocos_own_files_say():
    """A third party made the table from the same boxes and captions, with its own CHAIR."""
    folder = real_data("coco") / "annotations"
    boxes = read_objects(folder / "instances_val2017.json")
    table = read_objects(real_data("chair") / "objects.jsonl")
    vocabulary = ObjectVocabulary(read_synonyms(real_data("chair") / "synonyms.txt"))
    found = {id_: set(boxes.of(id_, "")) for id_ in boxes.ids}
    for row in json.loads((folder / "captions_val2017.json").read_text())["annotations"]:
        found.get(str(row["image_id"]), set()).update(vocabulary.mentions(row["caption"]))
    differing = {i: o ^ table.of(i, "") for i, o in found.items() if o != table.of(i, "")}
    assert len(differing) <= 0.02 * len(found), differing
