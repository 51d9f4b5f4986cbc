import pytest

from pragcli.core.reasoning import without_reasoning


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>\nIs it a wolf?\n</think>\n\nA dog.", "A dog."),
        ("<thinking>Hm.</thinking>A dog.", "A dog."),
        ("<think>Hm.</think><think>No.</think> A dog.", "A dog."),
        ("Is it a wolf?\n</think>\nA dog.", "A dog."),
        ("<think>Is it a wolf, or\n", ""),
        ("A dog. <think>Or is it", "A dog."),
        ("I think it is a dog.", "I think it is a dog."),
    ],
)
def test_only_the_answer_is_left(text, answer):
    assert without_reasoning(text) == answer
