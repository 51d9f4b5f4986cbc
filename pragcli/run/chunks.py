"""Splits long work into numbered chunks, so that it can be resumed and sharded."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from pragcli.core.errors import UserError
from pragcli.core.progress import log, progress
from pragcli.core.workers import ShardFinished, WorkerGroup
from pragcli.run.directory import Artifact, Facts, Recipe, Run


@dataclass(frozen=True)
class ChunkedWork:
    """Builds several artifacts together, in chunks that are the same for any number of workers."""

    run: Run
    recipes: Sequence[Recipe]
    count: int
    suffix: str
    workers: WorkerGroup

    def fill(self, label: str, write: Callable[[int, dict[int, Path]], None], force: bool) -> None:
        """Write this process's missing chunks.

        `write` gets a chunk's number and the paths still to write, keyed by their recipe's index.
        """
        with ExitStack() as stack:
            folders = {
                place: stack.enter_context(self.run.draft(recipe, self.workers))
                for place, recipe in enumerate(self.recipes)
                if not self.run.reusable(recipe, force)
            }
            if reused := len(self.recipes) - len(folders):
                log.info("%s: reusing %d finished of %d.", label, reused, len(self.recipes))
            mine = list(filter(self.workers.owns, range(self.count)))
            for number in progress(mine, label, len(mine)):
                paths = {place: self._path(folder, number) for place, folder in folders.items()}
                if lacking := {place: path for place, path in paths.items() if not path.exists()}:
                    write(number, lacking)

    def finish(self, merge: Callable[[Path, list[Path]], Facts]) -> list[Artifact]:
        """Merge the chunks and return the artifacts. Call this inside `merging`.

        `merge` gets an artifact's folder and its chunks, and returns the facts for its manifest.
        """
        return [self._finish(recipe, merge) for recipe in self.recipes]

    def _finish(self, recipe: Recipe, merge: Callable[[Path, list[Path]], Facts]) -> Artifact:
        folder = self.run.draft_path(recipe)
        chunks = [self._path(folder, number) for number in range(self.count)]
        done = sum(chunk.exists() for chunk in chunks)
        if done == self.count:
            with self.run.draft(recipe):
                return self.run.finish(recipe, merge(folder, chunks))
        finished = self.run.find(recipe.name)
        if finished and finished.key == recipe.key and not (done and self.workers.size > 1):
            return finished
        if self.workers.size == 1:
            raise UserError(f"Another command is making {recipe.name}. Wait for it to end.")
        raise ShardFinished(
            f"{done} of {self.count} chunks are done; the last shard to end merges them."
        )

    def _path(self, folder: Path, number: int) -> Path:
        return folder / f"{number:06d}{self.suffix}"


@contextmanager
def merging(run: Run, workers: WorkerGroup) -> Iterator[None]:
    """Let one process merge at a time: torchrun's first worker alone, or each shard in turn."""
    workers.wait()
    if not workers.is_main:
        raise ShardFinished
    with run.lock("merging") if workers.size > 1 else nullcontext():
        yield
