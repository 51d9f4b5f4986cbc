import pytest
import sacrebleu
import torch
import transformers as hf

from pragcli.core.errors import UserError
from pragcli.core.files import write_jsonl
from pragcli.core.records import Context, Trial
from pragcli.datasets.texts import read_texts
from pragcli.decoding.decoder import DecodingModels, decode
from pragcli.decoding.settings import Settings
from pragcli.items.workspace import Workspace
from pragcli.metrics.scorer import ReferenceScorer
from pragcli.metrics.sets import collapsed
from pragcli.models.encoding_cache import EncodingCache
from pragcli.models.hub import HubModel
from pragcli.models.listeners.text_text import TextListener
from pragcli.models.speakers.pretrained.speaker import PretrainedSpeaker
from pragcli.run.cache import Cache

SOURCES = ["a dog", "the small red bird on the grass", "a photo of the sky"]
CPU = torch.device("cpu")


def trial(target, *others):
    return Trial(id=target, target=Context(target), distractors=tuple(map(Context, others)))


def load(name, prompt, tmp_path):
    hub = HubModel(str(name))
    try:
        speaker = PretrainedSpeaker(
            hub, prompt, lambda c: c.item, EncodingCache(Cache(tmp_path), CPU), True
        )
    except UserError as error:
        if "can't be loaded" in str(error) and isinstance(name, str):
            pytest.skip(f"{name} can't be downloaded")
        raise
    return speaker, hub.load("AutoModelForSeq2SeqLM"), hf.AutoTokenizer.from_pretrained(name)


@torch.no_grad()
def uncached(model, tokenizer, source, tokens, given=()):
    labels = torch.tensor([[*given, *tokens]])
    logits = model(torch.tensor([tokenizer.encode(source)]), labels=labels).logits
    return logits.log_softmax(-1)[0].gather(1, labels.T)[len(given) :].sum().item()


@pytest.mark.parametrize("name", ["google-t5/t5-small", "google/flan-t5-small"])
def test_real_models_equal_generate(name, tmp_path):
    speaker, model, tokenizer = load(name, prompt := "translate English to German:", tmp_path)
    [said] = decode(
        DecodingModels(speaker), list(map(trial, SOURCES)), [Settings("literal", beam=1)]
    )
    for source, caption in zip(SOURCES, said, strict=True):
        inputs = tokenizer(f"{prompt} {source}", return_tensors="pt")
        expected = model.generate(**inputs, max_new_tokens=30, suppress_tokens=[2])
        assert caption.tokens == expected[0, 1:].tolist()


@pytest.mark.parametrize(("family", "given"), [("t5", ()), ("bart", (4,))])
def test_a_searched_score_equals_uncached_passes(tiny, tmp_path, family, given):
    speaker, model, tokenizer = load(tiny / family, None, tmp_path)
    trials = [trial(*SOURCES[:2]), trial(*SOURCES[1:])]
    [said] = decode(
        DecodingModels(speaker), trials, [Settings("is", lam=0.4, beam=3, max_length=6)]
    )
    for one, caption in zip(trials, said, strict=True):
        e, d = (uncached(model, tokenizer, c.item, caption.tokens, given) for c in one.candidates)
        assert caption.score == pytest.approx(e - 0.6 * d, abs=2e-3)


def test_texts_go_through_the_shared_commands(pragcap, tiny, tmp_path):
    pairs = [
        {"target": SOURCES[0], "distractors": SOURCES[1:2]},
        {"target": "a", "distractors": ["a"]},
    ]
    articles = ["red bird", "a red bird " * 5, "blue sky", "the blue sky"]
    write_jsonl(tmp_path / "pairs.jsonl", pairs)
    write_jsonl(
        tmp_path / "news.jsonl", ({"article": text, "summaries": ["bird"]} for text in articles)
    )
    files = (tmp_path / "pairs.jsonl", tmp_path / "news.jsonl", "--both-ways", "--split", "val")
    assert "equal to their source: line 2" in pragcap("prep-text", *files).stderr
    pragcap("mine-pairs")
    space = Workspace(pragcap.run)
    mined = {t.target.item: t.distractors[0].item for t in space.trial_set("easy", None).trials}
    assert mined == {f"news/{a}": f"news/{b}" for a, b in ("12", "21", "34", "43")}

    speaker = ("--speaker", tiny / "t5", "--max-length", 5, "--trials", "pairs")
    warned = pragcap("decode", *speaker, "--out", out := tmp_path / "said.jsonl").stderr
    assert "1 of the run's sources are longer than the 12 tokens" in warned and "news/2" in warned
    scores = pragcap.json(
        "score", out, "--references", out, "--listener", tiny / "bert", "--save-as", "is"
    )
    assert (
        "sacrebleu" in scores["signature"] and {"collapsed", "accuracy"} <= scores["metrics"].keys()
    )
    pragcap("report")
    assert SOURCES[1] in (pragcap.run / "report.html").read_text("utf-8")

    assert "--guide" in pragcap.error("decode", "--method", "cyclic", *speaker)
    cyclic = ("--method", "cyclic", "--reranker", tiny / "bart", "--reranker-prompt", "photo")
    _, model, tokenizer = load(tiny / "bart", None, tmp_path)
    for line in pragcap.lines("decode", *cyclic, "--alpha", 2, *speaker):
        source = tokenizer.encode(space.items[line["id"]].text)[1:]
        back = uncached(model, tokenizer, f"photo {line['caption']}", source, (4,))
        assert line["score"] == pytest.approx(line["log_prob"] + 2 * back, abs=2e-3)


def test_a_table_of_sources_may_call_its_translation_the_target(tmp_path):
    (path := tmp_path / "t.csv").write_text(
        "Source;Target;Distractor 1;Distractor 2\ngo;geh;run;\n"
    )
    [source, rival], [only] = read_texts(path, "t", None, False, 0)
    assert (source.text, rival.text, only.references) == ("go", "run", ("geh",))


def test_bleu_equals_sacrebleu():
    said = ["Das ist ein kleines Haus, nicht wahr?", "Er kam spät an.", "Ja"]
    references = ["Das ist ein kleines Haus, oder?", "er kam sehr spät an.", "Nein, danke."]
    measured = ReferenceScorer("sacrebleu")(said, [[text] for text in references])["bleu4"]
    assert measured.value() == pytest.approx(sacrebleu.corpus_bleu(said, [references]).score)


def test_collapse_counts_each_pair_once():
    trials = [trial(*pair) for pair in ("ab", "ba", "cd", "dc", "ef")]
    assert collapsed(["x", "x", "x", "y", "x"], trials).value() == 50
    assert collapsed(["x"], trials[:1]) is None


def test_the_listener_reads_a_long_source_to_its_end(tiny):
    listen = TextListener(HubModel(str(tiny / "bert")), lambda context: context.item, CPU)
    opening, bird, sky = "the grass " * 100, "red bird " * 100, "blue sky " * 100
    candidates = [[Context(opening + bird), Context(opening + sky)]] * 2
    first, second = listen([bird, sky], candidates)
    assert first[0] > first[1] and second[0] < second[1]
