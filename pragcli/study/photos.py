"""Gives out a study's photos, and leaves out the questions of lost ones until they are back."""

import threading
from collections.abc import Callable
from contextlib import suppress

from pragcli.core.errors import UserError
from pragcli.core.progress import log
from pragcli.study.responses import ResponseStore


class StudyPhotos:
    """Follows which photos can be shown, from any of the server's threads.

    Attributes:
        lost: The ids of the photos that are missing or can't be read.
        is_paused: Whether so many are lost that raters must wait, and not finish early.
    """

    def __init__(
        self,
        responses: ResponseStore,
        jpeg: Callable[[str], bytes],
        is_present: Callable[[str], bool],
    ) -> None:
        self._responses, self._jpeg, self._is_present = responses, jpeg, is_present
        self._lock = threading.Lock()
        questions = responses.plan.questions
        self._shown = {id_ for question in questions for id_ in responses.task.photos(question)}
        self._damaged: set[str] = set()
        self.lost = self._lost_at_start = self._missing()
        self._withdraw(self.lost)

    def jpeg(self, id_: str) -> bytes | None:
        """Return a photo's picture, or None if it can't be read."""
        try:
            return self._jpeg(id_)
        except UserError as error:
            with self._lock:
                if id_ not in self.lost:
                    self._damaged |= {id_} if self._is_present(id_) else set()
                    self._withdraw(self._missing() | self._damaged)
                    effect = "The study is paused" if self.is_paused else "Raters go on without it"
                    log.warning("%s %s until it is back.", error, effect)
            return None

    def look_again(self) -> None:
        """Put back the questions of the photos that have returned."""
        with self._lock:
            if back := set(filter(self._is_back, self.lost)):
                self._damaged -= back
                self._withdraw(self.lost - back)
                log.info("%d photos are back.", len(back))

    def _missing(self) -> set[str]:
        return {id_ for id_ in self._shown if not self._is_present(id_)}

    def _is_back(self, id_: str) -> bool:
        with suppress(UserError):
            return self._is_present(id_) and (id_ not in self._damaged or bool(self._jpeg(id_)))
        return False

    def _withdraw(self, lost: set[str]) -> None:
        expected = self._shown - self._lost_at_start
        is_most = 2 * len(lost & expected) > len(expected)
        self.lost = lost
        self.is_paused = is_most or not self._responses.withdraw(lost)
