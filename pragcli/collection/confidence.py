"""The chance that a listener who reads a caption picks its photo."""

from collections.abc import Sequence

from scipy.special import softmax

from pragcli.captioning.captioner import Captioner
from pragcli.core.records import Trial
from pragcli.decoding.decoder import Caption
from pragcli.decoding.method import target_and_distractors
from pragcli.decoding.rollouts import likelihoods

# A model is too sure of a caption that it helped to choose, so its scores are divided by these.
# The first was fitted on val, as docs/truth.md says.
LISTENER_TEMPERATURE = 1.5
SPEAKER_TEMPERATURE = 7.0

# With less confidence than this, a caption is not said to set its photo apart.
DISTINCT = 0.65


def confidences(
    captioner: Captioner, trials: Sequence[Trial], captions: Sequence[Caption]
) -> list[float | None]:
    """Return the chance for each trial, from the method's listener or else from its speaker.

    It is None where the method has no listener, and the speaker can't read the caption.
    """
    if captioner.method.needs == "listener" and (listen := captioner.loaded.listen) is not None:
        found = listen([each.text for each in captions], [trial.candidates for trial in trials])
        return [chance(scores, LISTENER_TEMPERATURE) for scores in found]
    pairs = zip(trials, captions, strict=True)
    return [_speaker_chance(captioner, *pair) for pair in pairs]


def chance(scores: Sequence[float], temperature: float) -> float:
    """Return the first candidate's probability under a softmax at this temperature."""
    return float(softmax([score / temperature for score in scores])[0])


def _speaker_chance(captioner: Captioner, trial: Trial, caption: Caption) -> float | None:
    if captioner.method.contexts is target_and_distractors and caption.likelihoods:
        return chance(caption.likelihoods, SPEAKER_TEMPERATURE)  # the search has them already
    if not (tokens := caption.tokens or captioner.tokens(caption.text)):
        return None
    stream = (captioner.loaded.speaker, [trial.candidates])
    return chance(likelihoods([stream], [tokens])[0].tolist(), SPEAKER_TEMPERATURE)
