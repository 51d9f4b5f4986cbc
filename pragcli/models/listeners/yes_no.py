"""A chat model as a listener: it is asked whether a photo shows what a sentence says."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from pragcli.core.errors import UserError
from pragcli.core.progress import progress
from pragcli.core.records import Context
from pragcli.core.sequences import batched, grouped
from pragcli.models.encoding_cache import EncodingCache
from pragcli.models.hub import HubModel
from pragcli.models.listeners.protocol import Candidates
from pragcli.models.speakers.pretrained.decoder_only import DecoderOnly
from pragcli.models.speakers.pretrained.prompts import PromptWriter
from pragcli.photos.opening import Photo

_BEFORE, _AFTER = "Is this true of the photo:", "? Answer yes or no."
_ANSWERS = ("Yes", "No")
_PHOTOS_AT_ONCE = 16


class _QuestionWriter(PromptWriter):
    """Ends the prompt where the sentence goes, so that a photo's sentences can share it."""

    _GAP = "<sentence>"

    def chat(self, photos: int, instruction: str) -> str:
        return super().chat(photos, f"{_BEFORE}{self._GAP}").partition(self._GAP)[0]

    def rest(self, sentence: str) -> str:
        """Return what follows the prompt, up to the model's answer."""
        end = super().chat(1, self._GAP).partition(self._GAP)[2]
        return f" {sentence.rstrip('. ')}{_AFTER}{end}"


class YesNoListener:
    """Scores a sentence by the model's log-odds of "yes" against "no"."""

    def __init__(
        self, hub: HubModel, locate: Callable[[Context], Photo], encodings: EncodingCache
    ) -> None:
        model = hub.network("AutoModelForImageTextToText", encodings.device, encodings.dtype)
        processor = hub.load("AutoProcessor")
        self._questions = _QuestionWriter(processor, model.config.model_type, _BEFORE)
        if not self._questions.chats:
            raise UserError(f"{hub.name} can't be asked questions: it has no chat template.")
        self._locate, self._tokenizer = locate, processor.tokenizer
        self._family = DecoderOnly(model, self._questions, encodings)
        self._log_odds: dict[tuple[Context, str], float] = {}
        ends_in_space = self._questions.rest("")[-1].isspace()
        answers = [word if ends_in_space else f" {word}" for word in _ANSWERS]
        yes, no = self._tokenizer(answers, add_special_tokens=False).input_ids
        # A tokenizer may give the space a token of its own, which then belongs to the question.
        shared = int(yes[0] == no[0])
        self._shared, self._answers = yes[:shared], [yes[shared], no[shared]]

    def __call__(self, sentences: Sequence[str], candidates: Candidates) -> list[list[float]]:
        trials = list(zip(sentences, candidates, strict=True))
        self._ask([(context, text) for text, each in trials for context in each])
        return [[self._log_odds[context, text] for context in each] for text, each in trials]

    def support(self, sentences: Sequence[str], contexts: Sequence[Context]) -> list[float]:
        """Return the probability that each sentence is true of its photo."""
        log_odds = self(sentences, [[context] for context in contexts])
        return torch.tensor(log_odds).flatten().sigmoid().tolist()

    def _ask(self, pairs: Sequence[tuple[Context, str]]) -> None:
        new = grouped((p for p in dict.fromkeys(pairs) if p not in self._log_odds), lambda p: p[0])
        batches = batched(sorted(new.values(), key=len), _PHOTOS_AT_ONCE)
        for batch in progress(batches, "Asking about each photo", len(batches)):
            for asked, found in zip(batch, self._answer(batch).tolist(), strict=True):
                self._log_odds.update(zip(asked, found, strict=False))

    @torch.inference_mode()
    def _answer(self, batch: Sequence[Sequence[tuple[Context, str]]]) -> Tensor:
        """Return the log-odds of each photo's sentences, [photos, most sentences]."""
        state = self._family.start([self._locate(asked[0][0]) for asked in batch])
        rows, device = max(map(len, batch)), state.log_probs.device
        texts = [
            self._questions.rest(asked[n % len(asked)][1]) for asked in batch for n in range(rows)
        ]
        encoded = self._tokenizer(texts, add_special_tokens=False)
        listed = [torch.tensor([*ids, *self._shared], device=device) for ids in encoded.input_ids]
        tokens = pad_sequence(listed, batch_first=True).unflatten(0, (-1, rows))
        lengths = tokens.new_tensor(list(map(len, listed))).view(-1, rows)
        found, parents = torch.zeros(lengths.shape, device=device), torch.zeros_like(lengths)
        for step in range(tokens.shape[-1]):
            state = state.advance(parents, tokens[..., step])
            yes, no = state.log_probs[..., self._answers].unbind(-1)
            found = torch.where(lengths == step + 1, yes - no, found)
            parents = torch.arange(rows, device=device).expand_as(lengths)
        if found.isnan().any():
            raise UserError("The model that answers yes or no gave NaN. Try `dtype` float32.")
        return found
