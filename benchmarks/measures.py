"""Tests the measures of truth against people's judgements, and prints Markdown tables.

It needs flickr8k/ with the experts' scores and sugarcrepe/ in the data folder, and uses chair/ if
that is there. A model's answers are cached, so the command resumes if it is stopped.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import diskcache
import numpy as np
import torch
from scipy import stats
from tabulate import tabulate

from pragcli.core.errors import UserError
from pragcli.core.files import fingerprint, read_text
from pragcli.core.records import Context, Trial
from pragcli.core.sequences import batched, grouped, shuffled
from pragcli.evaluation.options import JudgeOptions
from pragcli.evaluation.truth import ObjectCheck, choose_truth_judge
from pragcli.items.kinds import IMAGE_TEXT_LISTENER
from pragcli.items.named_photos import NamedPhotos
from pragcli.items.workspace import Workspace
from pragcli.metrics.accuracy import accuracy
from pragcli.metrics.scorer import ReferenceScorer
from pragcli.models.loading import Models
from pragcli.report.tables import with_error
from pragcli.run.cache import Cache
from pragcli.tables.reading import read_table

CHUNK = 128


class Cached:
    """Keeps a listener's text vectors and probabilities on disk. It caches its photos itself."""

    def __init__(self, handle, folder):
        self.name, self.model = handle.name, handle.model
        self.store = diskcache.Cache(folder / fingerprint(handle.identity), eviction_policy="none")

    def photo_vectors(self, contexts):
        return self.model.photo_vectors(contexts)

    def text_vectors(self, sentences):
        return torch.tensor(self.answers(sentences, lambda s: self.model.text_vectors(s).tolist()))

    def support(self, sentences, contexts):
        def ask(pairs):
            return self.model.support([s for _, s in pairs], [Context(id_) for id_, _ in pairs])

        return self.answers([(c.item, s) for s, c in zip(sentences, contexts, strict=True)], ask)

    def answers(self, questions, ask):
        missing = [q for q in sorted(set(questions)) if repr(q) not in self.store]
        for number, chunk in enumerate(chunks := batched(missing, CHUNK), 1):
            for question, answer in zip(chunk, ask(chunk), strict=True):
                self.store[repr(question)] = answer
            print(f"{self.name}: {number} of {len(chunks)}", file=sys.stderr)
        return [self.store[repr(question)] for question in questions]


def model_scores(folder, captions, trials, options):
    """Yield the name of each measure that needs a model, with every caption's score."""
    asked = [JudgeOptions(clip_model=name) for name in options.clip_model]
    asked += [JudgeOptions(verifier=name) for name in options.verifier]
    for each in asked:
        photos = NamedPhotos(folder, [trial.target.item for trial in trials], Cache(options.cache))
        models = Models(Workspace(options.cache), options.device, source=photos)
        judge = choose_truth_judge(models, each, trials, None, (), in_run=False)
        handle = judge.clip or judge.verifier
        cached = Cached(handle, options.cache / folder.parent.name)
        role = {"clip" if judge.clip else "verifier": replace(handle, load=lambda c=cached: c)}
        for name, measure in replace(judge, **role).measure(captions, trials).items():
            yield f"`{name}`, {handle.name}", measure.rows
        cached.store.close()


def sample(photos, options):
    return set(shuffled(sorted(set(photos)), options.seed)[: options.photos])


def read_experts(folder):
    """Return each judged trial, caption and scores, less the captions of the photo itself."""
    lines = read_text(folder / "Flickr8k.token.txt").splitlines()
    texts = dict(line.split("\t", 1) for line in lines if line)
    own = grouped(texts, lambda key: key.partition("#")[0])
    judged = []
    for line in filter(None, read_text(folder / "ExpertAnnotations.txt").splitlines()):
        photo, key, *scores = line.split()
        references = tuple(texts[each] for each in own[photo])
        if texts[key] not in references:
            trial = Trial(id=f"{photo} {key}", target=Context(photo), references=references)
            judged.append((trial, texts[key], list(map(int, scores))))
    return judged


def kendall(scores, ratings):
    """Return Kendall's tau-c, times 100, with each expert's rating as one observation."""
    repeated = np.repeat(scores, [len(each) for each in ratings])
    return 100 * stats.kendalltau(repeated, np.concatenate(ratings), variant="c").statistic


def experts_table(options):
    folder = options.data / "flickr8k"
    judged = read_experts(folder)
    kept = sample((trial.target.item for trial, *_ in judged), options)
    trials, captions, ratings = zip(*(j for j in judged if j[0].target.item in kept), strict=True)
    cider = ReferenceScorer()(captions, [t.references for t in trials], only="cider_d")["cider_d"]
    scored = [
        ("`cider_d`", cider.rows),
        *model_scores(folder / "images", captions, trials, options),
    ]
    rows = [[name, f"{kendall(scores, ratings):.1f}"] for name, scores in scored]
    about = f"Flickr8k's experts: {len(trials):,} captions of {len(kept):,} photos."
    return f"{about}\n\n{markdown(rows, ['measure', 'Kendall τc'])}"


def sugarcrepe_table(options):
    folder, labels = options.data / "sugarcrepe", options.data / "chair"
    columns = {name: (name,) for name in ("image", "kind", "true", "false")}
    pairs = read_table(folder / "pairs.jsonl", columns)
    kept = sample((pair.required("image") for pair in pairs), options)
    pairs = [pair for pair in pairs if pair.text("image") in kept]
    captions = [pair.required(side) for pair in pairs for side in ("true", "false")]
    trials = [Trial(id=p.place, target=Context(p.text("image"))) for p in pairs for _ in range(2)]
    scored = list(model_scores(folder / "images", captions, trials, options))
    if (labels / "objects.jsonl").is_file():
        synonyms = path if (path := labels / "synonyms.txt").is_file() else None
        check = ObjectCheck(labels / "objects.jsonl", synonyms, lambda target: target.item)
        listed = [check.labels_of(trial) is not None for trial in trials]
        invented = check(captions, trials)["chair_s"].rows
        scored.insert(0, ("`chair_s`", np.where(listed, -invented, np.nan)))
    kinds = sorted({pair.required("kind") for pair in pairs})
    rows = []
    for name, scores in scored:
        known = [
            (pair.text("kind"), both.tolist(), pair.text("image"))
            for pair, both in zip(pairs, scores.reshape(-1, 2), strict=True)
            if not np.isnan(both).any()
        ]
        cells = []
        for kind in (*kinds, "all"):
            part = [(both, photo) for k, both, photo in known if kind in (k, "all")]
            measure = (
                accuracy([both for both, _ in part]).clustered([photo for _, photo in part])
                if part
                else None
            )
            cells.append(with_error("accuracy", measure and measure.summary()))
        rows.append([name, len(known), *cells])
    about = (
        f"SugarCrepe: how often the true caption scores better, in {len(pairs):,} pairs on "
        f"{len(kept):,} photos. A tie counts as a guess."
    )
    return f"{about}\n\n{markdown(rows, ['measure', 'pairs', *kinds, 'all'])}"


def markdown(rows, header):
    return tabulate(rows, header, "github", disable_numparse=True)


TABLES = {"flickr8k": experts_table, "sugarcrepe": sugarcrepe_table}


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    for option in ("--clip-model", "--verifier"):
        parser.add_argument(
            option, nargs="*", default=[IMAGE_TEXT_LISTENER], help="any number of models, or none"
        )
    parser.add_argument("--only", choices=TABLES, help="use one data set")
    parser.add_argument("--photos", type=int, help="use a random sample of this many in each set")
    parser.add_argument("--seed", type=int, default=0, help="the seed of that sample")
    parser.add_argument("--cache", type=Path, default=Path("runs/measures"))
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args(arguments)
    if options.photos is not None and options.photos < 2:
        parser.error("--photos must be 2 or more")
    for names in (options.clip_model, options.verifier):
        names[:] = [name for name in names if name != "none"]
    try:
        for name in [options.only] if options.only else TABLES:
            print(TABLES[name](options), end="\n\n", flush=True)
    except UserError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
