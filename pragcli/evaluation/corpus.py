"""Chooses the sentences from which CIDEr-D learns which phrases are rare."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pragcli.core.records import Trial
from pragcli.core.sequences import shuffled
from pragcli.items.workspace import TrialSet, Workspace

# With fewer different sets of references, the weights are rough, and then meaningless.
ENOUGH, FEWEST = 50, 10
_SAMPLE = 1000


class Corpus(NamedTuple):
    """Holds sets of references beyond the scored ones, and its name for the signature."""

    documents: Sequence[Sequence[str]] = ()
    name: str = ""

    def size_with(self, trials: Sequence[Trial]) -> int:
        """Return how many different sets of references the weights come from."""
        return len({*map(tuple, self.documents), *(tuple(trial.references) for trial in trials)})


def default_corpus(
    trials: Sequence[Trial], workspace: Workspace, trial_set: TrialSet | None, file: Corpus
) -> Corpus:
    """Return no corpus for enough trials. For a few, return their file's or run's references."""
    if Corpus().size_with(trials) >= ENOUGH:
        return Corpus()
    found = _sampled(file.documents, file.name)
    if trial_set is not None and found.size_with(trials) < ENOUGH:
        found = _sampled((trial.references for trial in trial_set.trials), "trials")
        if found.size_with(trials) < ENOUGH:
            found = _sampled((item.captions for item in workspace.items.values()), "run")
    return found if found.size_with(trials) > Corpus().size_with(trials) else Corpus()


def _sampled(documents: Iterable[Sequence[str]], name: str) -> Corpus:
    different = dict.fromkeys(tuple(each) for each in documents if each)
    return Corpus(shuffled(different, "corpus")[:_SAMPLE], name)
