"""The paper-size attention speaker, with random weights and features."""

from dataclasses import replace
from functools import partial

import torch

from benchmarks.timing import Row
from pragcli.core.devices import native_dtypes, precision
from pragcli.core.records import Context, Trial
from pragcli.decoding.decoder import DecodingModels, decode
from pragcli.decoding.settings import Settings
from pragcli.models.checkpoints import ModelConfig
from pragcli.models.inputs import InputReader, padded
from pragcli.models.speakers.attend import ATTEND, AttendNet
from pragcli.models.speakers.recurrent import RecurrentNet, RecurrentSpeaker
from pragcli.training import loop
from pragcli.training.examples import Example
from pragcli.training.losses import likelihood_loss

PLACES, CHANNELS, WORDS, LENGTH, BEAM, TRIALS = 196, 512, 2000, 15, 10, 32
CLASSES = tuple(map(str, range(200)))


def speaker_and_trials(bench):
    torch.manual_seed(0)
    device, sizes = bench.device, ATTEND.sizes_for(bench.preset, "word")
    sizes |= {"symbols": tuple(map(str, range(WORDS)))}
    config = ModelConfig(model="attend", classes=CLASSES, reads="grid", channels=CHANNELS, **sizes)
    grids, net = torch.randn(128, PLACES, CHANNELS).half(), AttendNet(config).to(device).eval()
    net.output.bias.data[2] = -50  # no caption ends early, so the work is known
    read = InputReader(lambda ids: grids[list(map(int, ids))], CLASSES, device)
    trials = [
        Trial(id=name, target=Context(name, name), distractors=(Context(name, "199"),))
        for name in CLASSES[:TRIALS]
    ]
    return RecurrentSpeaker(net, read), trials


def operations(config):
    """Multiplications and additions that are needed: once a photo, a token read, and a row."""
    hidden, embedding, attention = config.hidden, config.embedding, config.attention
    recurrence = (hidden + CHANNELS) * (4 * hidden + embedding)
    looking = hidden * attention + PLACES * (attention + CHANNELS)
    row = recurrence + looking + embedding * WORDS
    return 2 * PLACES * CHANNELS * attention, 2 * embedding * 4 * hidden, 2 * row


def texts(decoded):
    return [[caption.text for caption in captions] for captions in decoded]


def search(bench):
    speaker, trials = speaker_and_trials(bench)
    run = partial(
        decode,
        DecodingModels(speaker),
        trials,
        [Settings("is", lam=0.5, beam=BEAM, max_length=LENGTH)],
    )
    (batched, alone), results = bench.race(run, partial(run, batch_size=1))
    assert texts(results[0]) == texts(results[1])
    photo, token, row = operations(speaker.net.config)
    needed = TRIALS * (photo + (1 + BEAM * (LENGTH - 1)) * (token + 2 * row))
    work = f"`is`, {bench.preset} size, beam {BEAM}, {TRIALS} trials"
    yield Row(work, batched, "one trial at a time", alone, 1 / 2.5)
    yield Row("the same", batched, "its matrix products", needed / bench.best_rate, 1 / 0.7)
    if torch.bfloat16 in native_dtypes(bench.device):
        seconds, results = bench.race(precision(bench.device, mixed=True)(run), run)
        # Random weights leave near ties, so the captions may differ while their scores agree.
        mixed, full = ([caption.score for caption in captions] for [captions] in results)
        assert abs(sum(mixed) / sum(full) - 1) < 0.02
        yield Row("the same in bfloat16", seconds[0], "float32", seconds[1], 0.5)


def reranking(bench):
    speaker, trials = speaker_and_trials(bench)
    run = partial(decode, DecodingModels(speaker), trials[:4])
    grid = [Settings("rs", lam=tenths / 10, max_length=LENGTH) for tenths in range(11)]
    seconds, results = bench.race(partial(run, grid), lambda: [run([one])[0] for one in grid])
    assert texts(results[0]) == texts(results[1])
    yield Row("11-point sweep of `rs`, 4 trials", seconds[0], "11 decodes", seconds[1], 0.15)


def training(bench):
    speaker, _ = speaker_and_trials(bench)
    net, loss = speaker.net.train(), partial(likelihood_loss, speaker.net, speaker.inputs)
    task = loop.Task(net, [], [loss], None, "", lambda: None)
    optimizer = loop.make_optimizer(task, loop.Schedule(**ATTEND.schedule_for("paper")))
    photo, token, row = operations(net.config)

    def step(batch, mixed=False):
        torch.manual_seed(0)  # with this dropout and a rate of 0, every step has the same loss
        return loop.take_step(replace(task, mixed_precision=mixed), loss, batch, optimizer, 0.0)

    for size, share in ((32, 0.45), (128, 0.6)):
        sentences = torch.randint(4, WORDS, (size, LENGTH)).tolist()
        batch = [Example(Context(str(n), str(n)), tokens) for n, tokens in enumerate(sentences)]
        inputs, tokens = speaker.inputs([e.context for e in batch]), padded(sentences, bench.device)
        with torch.no_grad():
            net.eval()
            plain = RecurrentNet.likelihoods(net, inputs, tokens)
            torch.testing.assert_close(net.likelihoods(inputs, tokens), plain, rtol=1e-4, atol=0)
            net.train()
        for _ in range(2):  # the process is still taking memory from the system
            step(batch)
        [seconds], _ = bench.race(partial(step, batch))
        # Backward takes two products for each forward one, but features need no gradient.
        limit = size * (2 * photo + 3 * LENGTH * (token + row)) / bench.best_rate
        work = f"a training step, {bench.preset} size, batch {size}"
        yield Row(work, seconds, "its matrix products", limit, 1 / share)
        if torch.bfloat16 in native_dtypes(bench.device):
            seconds, losses = bench.race(partial(step, batch, mixed=True), partial(step, batch))
            torch.testing.assert_close(*losses, rtol=0.01, atol=0)
            yield Row("the same in bfloat16", seconds[0], "float32", seconds[1], 0.5)
