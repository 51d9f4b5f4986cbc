"""A server as the speaker, against a stand-in on loopback."""

import importlib
import itertools
import json
import sys
import threading
import time

import openai
import pytest
from PIL import Image

import pragcli
from pragcli.collection.image_files import ImageFiles
from pragcli.core.records import Context, Trial
from pragcli.decoding import decoder
from pragcli.decoding.protocol import Sentence
from pragcli.decoding.settings import Settings
from pragcli.items.workspace import Workspace
from pragcli.models.loading import Models
from pragcli.models.speakers.served.address import checked_url, key_for
from pragcli.models.speakers.served.connection import Connection
from pragcli.models.speakers.served.replies import Reply
from pragcli.models.speakers.served.sentences import sentence_in
from tests.chat_server import Answer, StandIn, colour_in, photo_in, usual_text

KEY = "sk-made-up-0123456789"


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch):
    for name in ("PRAGCAP_API_KEY", "OPENAI_API_KEY", "PRAGCAP_REQUESTS", "PRAGCAP_TIMEOUT"):
        monkeypatch.delenv(name, raising=False)
    for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE"):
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

    source = ImageFiles(photos[:1], (), "cpu")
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
    assert "--no-repeat has no effect" in pragcap.error(*describing, "--no-repeat", 2)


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
    def asked(*options, samples=2):
        server.served.clear()
        pragcap(*describing, "--samples", samples, *options)
        return len(server.served)

    assert [asked(), asked(), asked(samples=3), asked("--seed", 1)] == [3, 0, 1, 2]
    assert [asked("--cut", 0.5), asked("--max-length", 7)] == [2, 3]
    assert [asked("--prompt", "Say."), asked("--model", "other")] == [3, 3]
    next(user_cache.rglob("cache.db")).write_text("{" * 999)
    assert [asked(), asked(), asked()] == [3, 3, 0]
    Image.new("RGB", (32, 24), "blue").save(photos[0])
    assert asked() == 3


def test_the_shared_cache_holds_no_numbered_features(
    photo_run, bird_photos, server, user_cache, tiny
):
    photo_run("describe", *bird_photos[:2], "--speaker", "show-tell", "--method", "is")
    pragcli.describe(bird_photos[:2], speaker=server.url, listener=tiny / "clip", samples=2)
    assert any(user_cache.iterdir()) and not any(user_cache.rglob("*.h5"))


def test_describe_does_without_a_cache_that_cannot_be_written(
    pragcap, describing, photos, monkeypatch
):
    monkeypatch.setenv("PRAGCAP_CACHE", str(photos[0] / "cache"))
    assert pragcap(*describing).stderr.count("Nothing is cached") == 1


def test_a_cache_with_no_room_asks_for_each_reply_once(pragcap, server, describing, monkeypatch):
    monkeypatch.setenv("PRAGCAP_CACHE_GB", "0")
    pragcap(*describing)
    assert len(server.served) == 11


def test_a_missing_client_gives_the_install_command(pragcap, describing, monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    for name in ("connection", "server"):
        monkeypatch.delitem(sys.modules, f"pragcli.models.speakers.served.{name}", raising=False)
    assert 'pip install ".[server]"' in pragcap.error(*describing)


def test_only_the_box_is_sent_and_no_metadata(server, tmp_path):
    exif = Image.Exif()
    exif[0x010F] = "a camera"
    Image.new("RGB", (40, 40), "red").save(path := tmp_path / "a.jpg", exif=exif, comment="mine")
    boxes = [(0, 0, 10, 20), (20, 20, 5, 5)]
    pragcli.describe(path, boxes=boxes, speaker=server.url, method="literal")
    [sent] = map(photo_in, server.bodies)
    assert sent.size == (10, 20) and not {"exif", "comment"} & sent.info.keys()


def test_texts_are_sent_after_the_instruction(server):
    with pytest.raises(pragcli.UserError, match="needs a `prompt`"):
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


THOUGHT = "The user wants a caption." + " Let me look again." * 30


def literal_captions(server, photos, **settings):
    return pragcli.generate(server.url, [[photo] for photo in photos], "literal", **settings)


def reply_of(pieces, log_probs=None, **fields):
    pairs = zip(pieces, log_probs or [-1] * len(pieces), strict=True)
    logprobs = {"content": [{"token": piece, "logprob": each} for piece, each in pairs]}
    return Reply(**{"message": {"content": "".join(pieces)}, "logprobs": logprobs} | fields)


def reasoning_apart(choice):
    thought, _, answer = choice["message"]["content"].partition("</think>")
    return choice | {"message": {"reasoning_content": thought, "content": answer.strip() or None}}


@pytest.mark.parametrize(
    ("opening", "rewrite"), [("<think>", dict), ("", dict), ("", reasoning_apart)]
)
def test_reasoning_is_given_room_and_is_never_the_caption(server, photos, opening, rewrite):
    server.text = lambda body, seed: f"{opening}{THOUGHT}\n</think>\n\nA {colour_in(body)} thing."
    server.rewrite = rewrite
    found = [(c.text, c.log_prob, c.token_count) for c in literal_captions(server, photos)]
    assert found == [(f"A {colour} thing.", -1.5, 3) for colour in ("red", "green", "blue")]


def test_reasoning_without_a_tag_or_an_end_is_no_caption(server, photos):
    server.text = lambda body, seed: THOUGHT * 40 if colour_in(body) == "red" else "Hm.</think>Ok."
    red, green = literal_captions(server, photos[:2])
    assert (red.text, green.text) == ("", "Ok.") and "reasoning" in red.warning


def test_a_wordy_model_is_checked_for_reasoning_once(server, photos):
    server.text = lambda body, seed: "A long and winding road"
    captions = literal_captions(server, photos, max_length=2)
    assert {(each.text, each.truncated) for each in captions} == {("A long", True)}
    assert sorted(body["max_tokens"] for body in server.bodies) == [2, 2, 2, 2 + 4096]


@pytest.mark.parametrize("gives_logprobs", [True, False])
def test_the_limit_holds_for_a_caption_after_reasoning(server, photos, gives_logprobs):
    server.text = lambda body, seed: f"{THOUGHT} </think> A long and winding road"
    server.gives_logprobs = gives_logprobs
    [caption] = literal_captions(server, photos[:1], max_length=2)
    assert (caption.text, caption.truncated) == ("A long", True)


def test_the_room_for_reasoning_fits_the_servers_context(server, photos):
    server.text = lambda body, seed: f"{THOUGHT} </think> A dog."
    too_large = Answer(400, {"message": "'max_tokens' is too large: the context length is 2048"})
    server.intercept = lambda body: body["max_tokens"] > 2000 and too_large
    [caption] = literal_captions(server, photos[:1])
    assert (caption.text, caption.log_prob) == ("A dog.", -1)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (reply_of(["A dog.", "?", "</think>", "A", " dog."], [-9, -9, -9, -1, -2]), (-3, 2)),
        (reply_of(["A", " dog", "."], [-1, -9999, -2]), (-3, 2)),
        (reply_of(["A dog."], [-9999]), (None, None)),
        (
            reply_of(
                ["A dog.", "<end>", "A dog."], message={"content": "A dog.", "reasoning": "x"}
            ),
            (-1, 1),
        ),
        (reply_of(["Hm", "\n"], message={"content": "A dog.", "reasoning": "Hm"}), (None, None)),
        (reply_of(["Hm", "</think>", "A", "▁dog."], message={"content": "A dog."}), (-2, 2)),
    ],
)
def test_only_the_captions_real_log_probabilities_count(reply, expected):
    assert sentence_in(reply, 48) == Sentence("A dog.", *expected)


@pytest.mark.parametrize("spent_is_an_error", [False, True])
def test_openais_reasoning_models_work(pragcap, server, describing, monkeypatch, spent_is_an_error):
    def as_openai(body):
        for field in ("max_tokens", "min_p", "top_p"):
            if field in body:
                return Answer(400, {"error": {"message": "Unsupported parameter", "param": field}})
        if body.get("temperature", 1) != 1:
            return Answer(400, {"error": {"message": "'temperature' does not support 0"}})
        if "logprobs" in body:
            said = "You are not allowed to request logprobs from this model"
            return Answer(403, {"error": {"message": said}})
        if body["max_completion_tokens"] > 500:
            return None
        if spent_is_an_error:
            said = (
                "Could not finish the message because max_tokens or model output limit was reached."
            )
            return Answer(400, {"error": {"message": said}})
        return Answer(200, {"choices": [{"message": {"content": ""}, "finish_reason": "length"}]})

    monkeypatch.setenv("PRAGCAP_API_KEY", KEY)
    server.text, server.intercept = lambda body, seed: "A red thing.", as_openai
    result = pragcap(*describing, "--json")
    found = json.loads(result.stdout)
    assert found["caption"] == found["literal"] == "A red thing."
    assert "key" not in result.stderr


def test_a_caption_that_hidden_reasoning_cut_short_is_asked_for_again(server, photos):
    usage = {"completion_tokens_details": {"reasoning_tokens": 46}}
    cut = {"choices": [{"message": {"content": "A"}, "finish_reason": "length"}], "usage": usage}
    server.intercept = lambda body: body["max_tokens"] == 48 and Answer(200, cut)
    assert literal_captions(server, photos[:1])[0].text == "A thing."


def saying(count=1, **choice):
    return Answer(200, {"choices": [choice] * count})


def test_a_filtered_check_does_not_pass_reasoning_as_a_caption(server, photos):
    server.text = lambda body, seed: f"{THOUGHT} </think> A dog."
    filtered = saying(finish_reason="content_filter")
    server.intercept = lambda body: body["max_tokens"] > 48 and filtered
    assert literal_captions(server, photos[:1])[0].text == ""


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (Answer(400, {"error": {"message": "No", "code": "content_policy_violation"}}), "filtered"),
        (Answer(403, {"error": {"message": "Flagged by moderation"}}), "Flagged"),
        (Answer(400, {"error": {"message": "Not this picture"}}), "Not this picture"),
        (saying(finish_reason="content_filter"), "filtered"),
        (saying(message={"content": "A half"}, finish_reason="content_filter"), "filtered"),
        (saying(message={"content": None, "refusal": "No."}), "refused (No)"),
        (
            saying(2, message={"content": "I'm sorry, I can't help with that."}),
            "refused (I'm sorry",
        ),
    ],
)
def test_a_photo_that_is_turned_away_has_no_caption_until_next_time(
    server, photos, caplog, answer, reason
):
    def describe():
        server.bodies.clear()
        options = {"listener": hears_colours, "prefix": "Alt:", "batch_size": 1, "samples": 3}
        return pragcli.describe(photos[::-1], every=True, speaker=server.url, **options)

    server.intercept = lambda body: colour_in(body) == "blue" and answer
    blue, *others = describe()
    assert (blue.caption, blue.literal, blue.confidence, blue.distinct) == ("", "", None, None)
    assert reason in blue.warning and caplog.text.count(f"no caption for {photos[2]}") == 1
    assert all(one.caption.endswith("thing.") and not one.warning for one in others)
    last = [body for body in server.bodies if colour_in(body) == colour_in(server.bodies[-1])]
    assert any(body.get("n") == 2 and body["logprobs"] for body in last)  # no field was blamed
    server.intercept = lambda body: None
    assert describe()[0].caption.endswith("thing.")
    assert set(map(colour_in, server.bodies)) == {"blue"}


def test_a_refused_sample_is_passed_over_and_not_paid_for_again(pragcap, server, describing):
    server.text = lambda body, seed: "A thing." if seed % 5 == 0 else "I cannot assist with that."
    assert pragcap.json(*describing)["caption"] == "A thing."
    pragcap(*describing)
    assert len(server.served) == 11


def test_a_refusal_is_no_answer_to_a_question(server, photos):
    server.text = lambda body, seed: (
        "I'm sorry, I can't." if colour_in(body) == "blue" else usual_text(body, seed)
    )
    options = {"question": "What colour?", "listener": hears_colours, "every": True}
    red, _, blue = pragcli.describe(photos, speaker=server.url, **options)
    assert red.distractors == [str(photos[1])] and (blue.answer, blue.caption) == (None, "")


@pytest.mark.parametrize(
    "text",
    [
        "I\N{RIGHT SINGLE QUOTATION MARK}m sorry, but I can't help with that.",
        "I'm sorry",
        "Sorry, I can't describe this image.",
        "I cannot provide a caption for this photo.",
        "I'm unable to view images.",
        "I apologize, but this is not allowed.",
        "As an AI, I have no eyes.",
        "I don't know who this is.",
        "Lo siento, no puedo ayudar con eso.",
    ],
)
def test_words_of_refusal_are_no_caption_but_may_be_a_translation(text):
    assert sentence_in(reply_of([text]), 48).text == ""
    assert sentence_in(reply_of([text]), 48, of_text=True).text == text


@pytest.mark.parametrize(
    "text",
    [
        "I can see a person standing in a dining room.",
        "I Can't Believe It's Not Butter on a shelf.",
        "Sorry! board game on a table.",
        "A card that says \"I'm sorry, I can't come\".",
        "I'm sorry card with flowers.",
        "As an airplane lands, two people wave.",
    ],
)
def test_a_caption_is_not_taken_for_a_refusal(text):
    assert sentence_in(reply_of([text]), 48).text == text


@pytest.mark.parametrize(
    ("url", "is_sent"),
    [
        ("https://models.example/v1", True),
        ("http://localhost:8080/v1", True),
        ("http://127.0.0.1:8080/v1", True),
        ("http://[::1]:8080/v1", True),
        ("http://0.0.0.0:8000/v1", True),
        ("http://models.example/v1", False),
        ("http://192.0.2.7:8000/v1", False),
        ("http://localhost.example/v1", False),
        ("http://127.0.0.1.example/v1", False),
    ],
)
def test_a_key_is_only_for_https_or_this_machine(monkeypatch, url, is_sent):
    monkeypatch.setenv("PRAGCAP_API_KEY", KEY)
    assert key_for(checked_url(url)) == (KEY if is_sent else None)


def test_each_provider_gets_only_its_own_key(monkeypatch):
    monkeypatch.setenv("PRAGCAP_API_KEY", "theirs")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert key_for("https://api.openai.com/v1") == KEY
    assert key_for("https://models.example/v1") == "theirs"
    monkeypatch.delenv("PRAGCAP_API_KEY")
    monkeypatch.setenv("OPENAI_BASE_URL", "https://models.example/v1")
    assert key_for("https://api.openai.com/v1") is None


@pytest.fixture
def unsent(monkeypatch):
    """The requests that a connection would send. Each is answered 401, and no socket is opened."""
    requests, client = [], openai.DefaultHttpxClient
    httpx = importlib.import_module(client.__base__.__module__)  # httpx2, in later versions

    def answer(request):
        requests.append(request)
        return httpx.Response(401)

    def offline(**options):
        return client(**options | {"trust_env": False, "transport": httpx.MockTransport(answer)})

    monkeypatch.setattr(openai, "DefaultHttpxClient", offline)
    return requests


def test_a_server_on_plain_http_is_told_no_key(unsent, monkeypatch):
    monkeypatch.setenv("PRAGCAP_API_KEY", KEY)
    with pytest.raises(pragcli.UserError, match="none is sent over http://"):
        Connection("http://models.example/v1").request("/models")
    [request] = unsent
    assert "authorization" not in request.headers


def test_openai_gets_no_headers_that_were_meant_for_others(unsent, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_ORG_ID", "org")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Gateway-Key: theirs\nHost: theirs.example")
    with pytest.raises(pragcli.UserError, match="Set it in OPENAI_API_KEY"):
        Connection("https://api.openai.com/v1").request("/models")
    [headers] = (request.headers for request in unsent)
    assert (headers["authorization"], headers["openai-organization"]) == (f"Bearer {KEY}", "org")
    assert not any("theirs" in value for value in headers.values())


def test_a_given_cut_is_refused_if_the_server_rejects_it(pragcap, server, describing):
    server.intercept = lambda body: "min_p" in body and Answer(400, {"error": "no min_p"})
    assert "can't follow --cut" in pragcap.error(*describing, "--cut", 0.3)


def test_describe_goes_on_from_a_forced_run_with_no_older_reply(
    pragcap, server, photos, tmp_path, monkeypatch
):
    monkeypatch.setenv("PRAGCAP_REQUESTS", "1")
    command = ("describe", photos[0].parent, "--speaker", server.url, "--method", "literal")
    command += ("--out", table := tmp_path / "captions.csv", "--batch-size", 1)
    pragcap(*command)
    server.text = lambda body, seed: "A new one."
    server.intercept = lambda body: len(server.served) == 4 and Answer(0)
    pragcap.error(*command, "--force")
    server.intercept = lambda body: None
    pragcap(*command)
    assert "A thing." not in table.read_text() and len(server.served) == 6
    pragcap(*command, "--force")
    assert len(server.served) == 9


@pytest.mark.parametrize("command", ["decode", "sweep-lambda", "mine-pairs", "build-issues"])
def test_force_asks_again_in_a_run(photo_run, server, tiny, command):
    photo_run("mine-pairs", "--random", "--size", 1)
    sampling = ("--samples", 2, "--trials", "random", "--split", "val")
    listeners = ("--reranker", tiny / "clip", "--listener", tiny / "siglip")
    options = {
        "decode": ("--method", "consensus", *sampling),
        "sweep-lambda": ("--method", "rs-listener", "--lambda", "0,0.5", *listeners, *sampling),
        "mine-pairs": ("--size", 1),
        "build-issues": ("--question", "Is it flying?"),
    }[command]
    answers = itertools.cycle(["Yes", "No"])
    server.text = lambda body, seed: next(answers)
    totals = []
    for force in ((), (), ("--force",), ()):
        photo_run(command, "--speaker", server.url, *options, *force)
        totals.append(len(server.served))
    once = totals[0]
    assert once and totals == [once, once, 2 * once, 2 * once]
