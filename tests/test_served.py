"""A server as the speaker, against a stand-in on loopback."""

import json
import threading
import time

import pytest
from PIL import Image

import pragcli
from pragcli.core.records import Context, Trial
from pragcli.data.workspace import Workspace
from pragcli.decoding import decoder
from pragcli.decoding.protocol import Sentence
from pragcli.decoding.settings import Settings
from pragcli.models.image_files import ImageFiles
from pragcli.models.loading import Models
from pragcli.models.speakers.served.address import checked_url, key_for
from pragcli.models.speakers.served.replies import Reply
from pragcli.models.speakers.served.sentences import sentence_in
from tests.chat_server import Answer, StandIn, colour_in, photo_in, usual_text

KEY = "sk-made-up-0123456789"


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch):
    for name in ("PRAGCAP_API_KEY", "OPENAI_API_KEY", "PRAGCAP_REQUESTS", "PRAGCAP_TIMEOUT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PRAGCAP_RETRIES", "0")


@pytest.fixture
def server():
    yield (stand_in := StandIn())
    stand_in.stop()


@pytest.fixture
def other_server():
    yield (stand_in := StandIn())
    stand_in.stop()


@pytest.fixture
def photos(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for colour in ("red", "green", "blue"):
        Image.new("RGB", (32, 24), colour).save(folder / f"{colour}.png")
    return [folder / f"{colour}.png" for colour in ("red", "green", "blue")]


@pytest.fixture
def describing(server, photos):
    """The arguments that describe the red photo by consensus."""
    return ("describe", *photos[:2], "--speaker", server.url, "--method", "consensus")


def hears_colours(sentences, candidates):
    return [
        [5.0 * (content.path.stem in sentence) for content in each]
        for sentence, each in zip(sentences, candidates, strict=True)
    ]


def pool_of(server, photo, **settings):
    """Return the samples that a user's own method is given."""
    seen = []

    @pragcli.method(contexts=lambda trial: trial.candidates[:1], needs_distractors=False)
    def watching(samples):
        seen.append(samples)
        return samples.log_prob

    pragcli.generate(server.url, [[photo]], watching, **settings)
    return seen[0]


def stored_text(*folders):
    return b"".join(f.read_bytes() for folder in folders for f in folder.rglob("*") if f.is_file())


def test_describe_chooses_the_sample_that_the_listener_understands(server, photos):
    found = pragcli.describe(photos, every=True, speaker=server.url, listener=hears_colours)
    assert [one.literal for one in found] == ["A thing."] * 3
    assert [one.caption.split()[2] for one in found] == ["red", "green", "blue"]
    assert len(server.served) == 3 * 16  # the greedy sample is the literal caption


def test_a_question_is_put_to_the_server(server, photos):
    [found] = pragcli.describe(
        photos, question="What colour?", speaker=server.url, listener=hears_colours
    )
    assert (found.answer, len(found.distractors)) == ("red", 2)
    assert "red" in found.caption


def test_settings_reach_the_server(server, photos):
    prompt = "Name it. | It is"
    options = {"samples": 3, "cut": 0.2, "max_length": 9, "prompt": prompt, "model": "named"}
    [caption] = pragcli.generate(server.url, [photos[:1]], "rs-random", **options)
    [body] = server.bodies
    assert (body["model"], body["n"], body["min_p"], body["max_tokens"]) == ("named", 3, 0.2, 9)
    [message] = body["messages"]
    assert message["content"][1]["text"] == 'Name it. Begin with "It is".'
    assert (caption.log_prob, caption.token_count, caption.truncated) == (-2, 4, False)


def test_seeds_differ_by_trial_and_sample_and_repeat(server, photos):
    for seed in (0, 0, 1):
        pragcli.generate(server.url, [photos[:1], photos[:2]], "consensus", samples=3, seed=seed)
    first, again, other = ({seed for _, seed in server.served[n : n + 6]} for n in (0, 6, 12))
    assert len(first) == 6 and first == again and not first & other


def test_consensus_compares_words(server, photos):
    texts = iter(["Green eggs.", "A red bird.", "a RED bird sits", "Red fish swim"])
    server.text = lambda body, seed: next(texts)
    [caption] = pragcli.generate(server.url, [photos[:1]], "consensus", samples=4)
    assert caption.text == "A red bird."


def test_the_first_sample_can_be_the_greedy_reply(server, photos, tmp_path):

    source = ImageFiles(photos[:1], (), tmp_path, "cpu")
    speaker = Models(Workspace(tmp_path), "cpu", source=source).speaker(server.url).model
    models, trials = decoder.DecodingModels(speaker), [Trial(id="t", target=Context(*source.ids))]
    decoder.decode(models, trials, [Settings("literal")])
    _, samples = decoder._draw(models, trials, None, Settings("sample-and-choose", cut=0), 3)
    assert [text == "A thing." for text in samples.texts[0]] == [True, False, False]
    assert len(server.served) == 3


@pytest.mark.parametrize("method", ["is", "bounded-is", "rsa", "rs"])
def test_a_method_that_needs_steps_names_those_that_work(pragcap, server, photos, method):
    message = pragcap.error("describe", *photos, "--speaker", server.url, "--method", method)
    assert "each step's probabilities" in message
    assert "literal, rs-listener, rs-random, consensus" in message
    assert server.headers == []


def test_a_users_method_may_not_read_distractors(server, photos):
    @pragcli.method(contexts=lambda trial: trial.candidates)
    def contrasting(samples):
        return pragcli.evidence(samples.likelihoods)

    with pytest.raises(pragcli.UserError, match="each step's probabilities"):
        pragcli.generate(server.url, [photos], contrasting)
    assert server.bodies == []


def test_options_that_a_server_cannot_follow(pragcap, describing, photos):
    assert "--explain needs" in pragcap.error(*describing, "--explain")
    assert "--revision is for" in pragcap.error(*describing, "--revision", "main")
    assert "--model is for" in pragcap.error("describe", *photos, "--model", "tiny")
    assert "no effect" not in pragcap(*describing).stderr
    assert pragcap(*describing, "--no-repeat", 2).stderr.count("--no-repeat has no effect") == 1


def test_several_models_are_listed(pragcap, server, describing):
    server.models = ["one", "two"]
    assert "lists one, two" in pragcap.error(*describing)
    pragcap(*describing, "--model", "two")
    assert {body["model"] for body in server.bodies} == {"two"}


@pytest.mark.parametrize("habit", ["ignores", "rejects", "limits"])
def test_a_server_without_n_gives_the_same_samples(server, photos, habit):
    expected = pool_of(server, photos[0]).texts
    server.served.clear()
    if habit == "ignores":
        server.most_choices = 1
    else:
        most, refusal = 1 if habit == "rejects" else 4, Answer(400, {"error": "too many choices"})
        server.intercept = lambda body: body.get("n", 1) > most and refusal
    assert pool_of(server, photos[0]).texts == expected
    assert len(server.served) == len(set(server.served)) == 10


@pytest.mark.parametrize("reason", ["Unrecognized request argument: min_p", "Bad request"])
def test_a_rejected_field_is_left_out_with_one_warning(pragcap, server, describing, reason):
    server.intercept = lambda body: "min_p" in body and Answer(400, {"error": {"message": reason}})
    assert pragcap(*describing).stderr.count("rejects `min_p`") == 1
    assert len(server.served) == 11 and server.bodies[-1]["logprobs"]


def test_the_token_limit_goes_by_its_other_name(server, photos):
    server.intercept = lambda body: "max_tokens" in body and Answer(400, {"error": "no max_tokens"})
    [caption] = pragcli.generate(server.url, [photos[:1]], "rs-random", max_length=2)
    assert caption.truncated and len(caption.text.split()) == 2


def test_a_run_without_log_probabilities_claims_no_fluency(photo_run, server, tiny):
    server.gives_logprobs = False
    photo_run("mine-pairs", "--random", "--size", 2)
    options = ("--speaker", server.url, "--method", "rs-listener", "--reranker", tiny / "clip")
    out = photo_run.run / "out.jsonl"
    result = photo_run("decode", *options, "--split", "val", "--out", out)
    assert result.stderr.count("gives no log-probabilities") == 1
    lines = [json.loads(line) for line in out.read_text().splitlines()]
    assert lines and not any({"log_prob", "tokens"} & line.keys() for line in lines)
    sweep = ("sweep-lambda", *options, "--lambda", "0,0.5", "--listener", tiny / "siglip")
    assert "nats" not in photo_run(*sweep).stdout
    assert "can't choose by log_prob" in photo_run.error(*sweep, "--choose-by", "log_prob")
    assert len(server.served) == 10 * len(lines)


def test_samples_are_equally_fluent_if_one_has_no_log_probability():
    known = [Sentence("a", -1.0, 1), Sentence("b", -2.0, 1)]
    samples = pragcli.Samples.of_sentences([known, [known[0], Sentence("c")]])
    assert samples.log_prob.tolist() == [[-1, -2], [0, 0]]


def test_empty_replies_are_drawn_again_and_never_chosen(server, photos):
    server.text = lambda body, seed: usual_text(body, seed) if seed % 2 else " "
    [texts] = pool_of(server, photos[0]).texts
    assert len(texts) == 10 and all(texts)
    assert 10 < len(server.served) <= 30


def test_a_photo_with_only_empty_replies_does_not_stop_the_rest(pragcap, server, photos):
    server.text = lambda body, seed: "" if colour_in(body) == "red" else "Fine."
    options = ("--all", "--speaker", server.url, "--method", "consensus", "--json")
    result = pragcap("describe", *photos, *options)
    captions = [json.loads(line)["caption"] for line in result.stdout.splitlines()]
    assert captions == ["", "Fine.", "Fine."]
    assert f"no caption for {photos[0]}. The server's reply was empty." in result.stderr


def test_a_model_that_only_reasons_is_reported(pragcap, server, describing):
    server.text = lambda body, seed: "<think>" + " well" * 5000
    assert "raise --max-length" in pragcap.error(*describing)


@pytest.mark.parametrize(
    ("pieces", "finish", "expected"),
    [
        ([" A", " dog."], "stop", ("A dog.", -2, 2, False)),
        (["A", " dog"], "length", ("A dog", -2, 2, True)),
        (["**Caption:**", ' "A', ' dog."'], "stop", ("A dog.", -3, 3, False)),
        (["Sure:", "\n\n", "A dog", ".\n", "It", " is"], "length", ("A dog.", -2, 2, False)),
        (["<think>", "\nhm\n", "</think>", "\n", "A dog."], "stop", ("A dog.", -1, 1, False)),
        (['"Stop" on a "sign"'], "stop", ('"Stop" on a "sign"', -1, 1, False)),
    ],
)
def test_the_caption_is_taken_out_of_a_reply(pieces, finish, expected):
    logprobs = {"content": [{"token": piece, "logprob": -1} for piece in pieces]}
    reply = Reply(message={"content": "".join(pieces)}, finish_reason=finish, logprobs=logprobs)
    assert sentence_in(reply, 48) == Sentence(*expected)


def test_requests_run_at_once(server, photos):
    together = threading.Barrier(3, timeout=20)
    server.intercept = lambda body: together.wait() and None
    captions = pragcli.generate(server.url, [[photo] for photo in photos], "literal")
    assert [caption.text for caption in captions] == ["A thing."] * 3


def test_retry_after_is_honoured(server, photos, monkeypatch):
    monkeypatch.setenv("PRAGCAP_RETRIES", "1")
    times = []

    def busy_at_first(body):
        times.append(time.monotonic())
        return len(times) == 1 and Answer(429, {}, {"Retry-After": "1"})

    server.intercept = busy_at_first
    pragcli.generate(server.url, [photos[:1]], "literal")
    assert times[1] - times[0] >= 0.95  # the client's own first wait is half a second


def test_a_silent_server_times_out(pragcap, server, describing, monkeypatch):
    monkeypatch.setenv("PRAGCAP_TIMEOUT", "1")
    server.intercept = lambda body: time.sleep(2) or Answer(0)
    assert "PRAGCAP_TIMEOUT" in pragcap.error(*describing)
    monkeypatch.setenv("PRAGCAP_TIMEOUT", "soon")
    assert "must be a whole number" in pragcap.error(*describing)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (Answer(200, "<html>Welcome</html>"), "did not answer as an OpenAI-compatible"),
        (Answer(200, "{", {"content-type": "application/json"}), "did not answer as"),
        (Answer(200, {"choices": []}), "did not answer as"),
        (Answer(400, {"error": {"message": "images are not supported"}}), "images are not"),
        (Answer(404, {"error": "no such model"}), "Check --model"),
        (Answer(401), "needs a key"),
        (Answer(503, {"error": "loading"}), "503 (loading)"),
    ],
)
def test_failures_get_one_message(pragcap, server, describing, answer, expected):
    server.intercept = lambda body: answer
    assert expected in pragcap.error(*describing)


def test_no_reply_is_asked_for_twice_after_the_server_dies(pragcap, server, describing):
    server.most_choices = 1
    server.intercept = lambda body: len(server.served) >= 5 and Answer(0)
    assert "can't be reached" in pragcap.error(*describing)
    assert 5 <= len(server.served) < 11
    server.intercept = lambda body: None
    finished = pragcap.lines(*describing)
    assert len(server.served) == len(set(server.served)) == 11
    server.stop()
    assert pragcap.lines(*describing, "--model", "tiny") == finished


def test_only_what_changed_is_asked_again(pragcap, server, describing, photos, user_cache):
    def asked(*options):
        server.served.clear()
        pragcap(*describing, "--samples", 2, *options)
        return len(server.served)

    assert [asked(), asked(), asked("--samples", 3), asked("--seed", 1)] == [3, 0, 1, 2]
    assert [asked("--cut", 0.5), asked("--max-length", 7)] == [2, 3]
    assert [asked("--prompt", "Say."), asked("--model", "other")] == [3, 3]
    for file in user_cache.rglob("*.json"):
        file.write_text("{")
    assert asked() == 3
    Image.new("RGB", (32, 24), "blue").save(photos[0])
    assert asked() == 3


def test_the_shared_cache_holds_no_numbered_features(
    photo_run, bird_photos, server, user_cache, tiny
):
    photo_run("describe", *bird_photos[:2], "--speaker", "show-tell", "--method", "is")
    pragcli.describe(bird_photos[:2], speaker=server.url, listener=tiny / "clip", samples=2)
    assert {file.suffix for file in user_cache.rglob("*.*")} == {".json", ".safetensors"}


def test_describe_does_without_a_cache_that_cannot_be_written(
    pragcap, describing, photos, monkeypatch
):
    monkeypatch.setenv("PRAGCAP_CACHE", str(photos[0] / "cache"))
    assert pragcap(*describing).stderr.count("Nothing is cached") == 1


def test_only_the_box_is_sent_and_no_metadata(server, tmp_path):
    exif = Image.Exif()
    exif[0x010F] = "a camera"
    Image.new("RGB", (40, 40), "red").save(path := tmp_path / "a.jpg", exif=exif, comment="mine")
    boxes = [(0, 0, 10, 20), (20, 20, 5, 5)]
    pragcli.describe(path, boxes=boxes, speaker=server.url, method="literal")
    [sent] = map(photo_in, server.bodies)
    assert sent.size == (10, 20) and not {"exif", "comment"} & sent.info.keys()


def test_texts_are_sent_after_the_instruction(server):
    with pytest.raises(pragcli.UserError, match="needs a --prompt"):
        pragcli.generate(server.url, [["a dog"]], "literal")
    pragcli.generate(server.url, [["a dog"]], "literal", prompt="Translate.")
    assert server.bodies[0]["messages"][0]["content"] == "Translate.\n\na dog"


def test_photos_follow_no_redirect_or_proxy(pragcap, server, other_server, describing, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", other_server.url.removesuffix("/v1"))
    elsewhere = {"Location": f"{other_server.url}/chat/completions"}
    server.intercept = lambda body: Answer(307, "", elsewhere)
    assert "redirects" in pragcap.error(*describing)
    assert server.bodies and other_server.headers == []


def test_openais_credentials_go_only_to_openai(pragcap, server, describing, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Secret: {KEY}")
    pragcap(*describing)
    assert not any(KEY in str(each) or "authorization" in each for each in server.headers)
    assert key_for(checked_url("https://API.openai.com")) == KEY
    for url in ("http://api.openai.com/v1", "https://api.openai.com.example/v1"):
        assert key_for(checked_url(url)) is None


@pytest.mark.parametrize("status", [200, 400, 401, 500])
def test_an_echoed_key_is_not_printed(pragcap, server, describing, monkeypatch, status):
    monkeypatch.setenv("PRAGCAP_API_KEY", KEY)
    server.intercept = lambda body: Answer(status, {"error": {"message": f"Bad key {KEY}"}})
    assert KEY not in pragcap.error(*describing)
    assert {each["authorization"] for each in server.headers} == {f"Bearer {KEY}"}


@pytest.mark.parametrize("option", ["--speaker", "--listener"])
@pytest.mark.parametrize("form", ["http://me:KEY@HOST", "me:KEY@HOST", "http://HOST?key=KEY"])
def test_a_secret_in_a_url_is_refused_unseen(pragcap, server, photos, option, form):
    url = form.replace("KEY", KEY).replace("HOST", server.url.removeprefix("http://"))
    assert KEY not in pragcap.error("describe", *photos, "--speaker", server.url, option, url)
    assert server.bodies == []


@pytest.mark.parametrize("url", ["localhost:8080/v1", "ftp://a/v1", "http://", "http://a:b/v1"])
def test_a_malformed_url_is_refused(url):
    with pytest.raises(pragcli.UserError, match="http://HOST:PORT/v1"):
        checked_url(url)


def test_a_run_stores_no_key_and_never_calls_its_server(photo_run, server, monkeypatch):
    monkeypatch.setenv("PRAGCAP_API_KEY", KEY)
    photo_run("mine-pairs", "--random", "--size", 2)
    out = photo_run.run / "out.jsonl"
    options = ("--speaker", server.url, "--method", "consensus", "--split", "val")
    photo_run("decode", *options, "--out", out)
    assert json.loads(out.read_text().splitlines()[0])["log_prob"] == -2
    stored = list(photo_run.run.glob("captions/*"))
    photo_run("decode", *options, "--dtype", "float16")
    assert list(photo_run.run.glob("captions/*")) == stored
    server.headers.clear()
    photo_run("score", out, "--listener", "none", "--save-as", "served")
    photo_run("status")
    assert "never contacts" in photo_run("report").stderr
    assert server.headers == []
    assert KEY.encode() not in stored_text(photo_run.run)


def test_build_issues_asks_the_named_model(photo_run, server):
    answers = iter(["Yes", "No"] * 1000)
    server.text = lambda body, seed: next(answers)
    options = ("--speaker", server.url, "--model", "named", "--question", "Is it flying?")
    assert photo_run.json("build-issues", *options)["issues"] == 1
    assert {body["model"] for body in server.bodies} == {"named"}


def test_prompted_shows_a_server_every_photo(server, photos):
    pragcli.generate(server.url, [photos], "prompted")
    [(chat, _)] = server.served
    assert chat.count('"type": "image_url"') == 3 and "the first photo" in chat
