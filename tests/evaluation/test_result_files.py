"""Only a model's own answers are scored, and only against their own photos."""

import pytest

import pragcli
from pragcli.captioning.caption_files import read_references, read_results
from pragcli.core.errors import UserError
from pragcli.core.files import write_json

SAID = ["a horse in a field", "a man on a bicycle", "kids in a pool", "a tram", "an owl"]
KARPATHY = {
    "images": [
        {"imgid": n, "filename": f"p{n}.jpg", "split": "train" if n < 3 else "test"}
        | {"sentences": [{"raw": text}]}
        for n, text in enumerate(SAID)
    ]
}
COCO = [{"image_id": n, "caption": text} for n, text in enumerate(SAID)]


@pytest.fixture
def rouge(tmp_path):
    def score(results, references):
        write_json(tmp_path / "a.json", results), write_json(tmp_path / "b.json", references)
        scores = pragcli.score(tmp_path / "a.json", references=tmp_path / "b.json", run=tmp_path)
        return scores["metrics"]["rouge_l"]["value"]

    return score


@pytest.mark.parametrize("references", [KARPATHY, COCO])
def test_question_numbers_are_not_photos(rouge, references):
    answers = [{"question_id": n, "prompt": "Say.", "text": SAID[n + 3]} for n in range(2)]
    with pytest.raises(UserError, match=r"numbers questions.*`column` id=question_id"):
        rouge(answers, references)


def test_question_numbers_match_each_other_or_on_request(rouge):
    answers = [{"question_id": n, "text": text} for n, text in enumerate(SAID)]
    assert rouge(answers, answers) == 100
    with pragcli.naming_columns({"id": "question_id"}):
        assert rouge(answers, COCO) == 100


def test_row_numbers_are_not_training_photos(rouge):
    with pytest.raises(UserError, match="only count rows"):
        rouge([{"id": n, "caption": SAID[n + 2]} for n in range(3)], KARPATHY)
    assert rouge(COCO, KARPATHY) == 100


def test_reasoning_of_any_length_is_not_scored(rouge):
    thought = f"<think>{'Let me look. ' * 2000}</think>\n"
    assert rouge([row | {"caption": thought + row["caption"]} for row in COCO], COCO) == 100
    cut = [COCO[0], COCO[1] | {"caption": f"<think>{SAID[1]}"}]
    assert rouge(cut, COCO[:2]) == 50


def test_pycocoevalcaps_rows_are_read_where_they_hold_captions(rouge):
    scores = {n: {"image_id": n, "Bleu_1": 0.5, "CIDEr": 1.0} for n in range(5)}
    rows = {n: row | {"caption": SAID[n]} for n, row in scores.items()}
    assert rouge({"overall": {"CIDEr": 1.0}, "imgToEval": rows}, COCO) == rouge(rows, COCO) == 100
    for bare in (scores, list(scores.values()), {"overall": {}, "imgToEval": scores}):
        with pytest.raises(UserError, match="scores, and no captions"):
            rouge(bare, COCO)


def test_a_guess_between_columns_is_refused(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,caption,prediction\n1,by a person,by a model")
    with pytest.raises(UserError, match="could be 'prediction' or 'caption'"):
        read_results(path)
    path.write_text("id,caption,gt\n1,by a model,by a person")
    with pytest.raises(UserError, match="could be 'caption' or 'gt'"):
        read_references(path)
