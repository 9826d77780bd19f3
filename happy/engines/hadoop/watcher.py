"""Follows a Hadoop job, and raises as soon as it is bound to fail."""

import re
import time
from abc import ABC, abstractmethod

from happy.engines.hadoop import diagnosis
from happy.engines.hadoop.diagnosis import NodeNeeds
from happy.engines.hadoop.driver import PRINTED_PREFIX
from happy.engines.hadoop.submission import Submission
from happy.engines.mailbox import FailureNote, Mailbox
from happy.engines.retries import GaveUp, Retries
from happy.engines.shipping.advice import with_module_advice
from happy.errors import HappyError, JobError
from happy.log import log
from happy.runtime.client.history import FailedAttempt
from happy.runtime.client.progress import Observer, echo
from happy.runtime.plan.report import Failure
from happy.runtime.plan.specs import Stage, TaskSpec

_POLL_SECONDS = 0.2


class Watcher(ABC):
    """Reads what Hadoop's client prints, and now and then the notes that the job's tasks leave."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._is_blind = False

    def hear(self, line: str) -> bool:
        """Take in a line from Hadoop's client, and return whether a task had printed it."""
        if is_tasks := line.startswith(PRINTED_PREFIX):
            echo(f"{line.removeprefix(PRINTED_PREFIX)}\n", self._observer)
        return is_tasks

    def follow(self, submission: Submission) -> None:
        self._submission, next_look = submission, 0.0
        while submission.follow(_POLL_SECONDS):
            if (now := time.monotonic()) >= next_look:
                self._try_to_look(has_ended=False)
                self._observer.tick("YARN to start a container" if submission.on_yarn else "")
                # The slower a look is, the rarer, so that a large job doesn't load the NameNode.
                next_look = now + max(_POLL_SECONDS, 10 * (time.monotonic() - now))
        self._try_to_look(has_ended=True)
        if not submission.succeeded:
            raise self._cause()

    @property
    def refusal(self) -> list[str]:
        """What Hadoop's client printed, if it ended without submitting the job."""
        submission = self._submission
        return [] if submission.is_submitted or submission.ending else [*submission.last_lines]

    def _try_to_look(self, has_ended: bool) -> None:
        # The notes only bring news sooner, and Hadoop ends a failing job without them.
        try:
            self._look(has_ended)
            self._is_blind = False
        except OSError as error:
            if not self._is_blind:
                log.warning("The job goes on, but its progress can't be read for now. %s", error)
            self._is_blind = True

    @abstractmethod
    def _look(self, has_ended: bool) -> None:
        """Read the tasks' notes, and raise if the job is bound to fail."""

    @abstractmethod
    def _cause(self) -> HappyError:
        """The error for a job that Hadoop ended before `_look` had seen a reason to."""


class DriverWatcher(Watcher):
    """The watcher of a job whose mapper and reducer are Happy's driver.

    The client applies the retry rule, because Hadoop never prints why a task's last attempt failed.
    Hadoop is allowed one attempt more than the job asks for, and is stopped before that one starts.
    An attempt on a node that can't run Happy does not count, if there are other nodes to try.
    """

    def __init__(
        self, stage: Stage, mailbox: Mailbox, observer: Observer, needs: NodeNeeds, nodes: int
    ) -> None:
        super().__init__(observer)
        self._stage, self._step = stage, stage.settings.step
        self._mailbox, self._needs, self._nodes = mailbox, needs, nodes
        self._retries = Retries(self._step, observer)
        self._notes: dict[str, FailureNote] = {}
        self._counted: set[str] = set()
        self._unfit_node = ""
        self._diagnostics_before: dict[str, str] = {}

    def _look(self, has_ended: bool) -> None:
        updates, notes = self._mailbox.read()
        self._notes |= notes
        for update in updates:
            self._observer.update(*update)
        for attempt, note in notes.items():
            for failed_attempt in note.failed_attempts:
                self._observer.failed(failed_attempt)
            if note.is_final:
                raise self._error(attempt, note.failure, note.attempts)
        for attempt, diagnostics in self._submission.diagnostics.items():
            # Text that has not grown since the last look is complete.
            is_complete = has_ended or diagnostics == self._diagnostics_before.get(attempt)
            if diagnostics and is_complete and attempt not in self._counted:
                self._counted.add(attempt)
                self._count_failure(attempt, diagnostics)
        self._diagnostics_before = dict(self._submission.diagnostics)

    def _count_failure(self, attempt: str, diagnostics: str) -> None:
        task = self._task_of(attempt)
        if problem := diagnosis.unfit_node(diagnostics, self._needs):
            if self._nodes == 1:
                raise self._could_not_start(problem)
            if problem != self._unfit_node:
                log.warning("YARN will try another node for %s. %s", task, problem)
            self._unfit_node = problem
            return
        if note := self._notes.get(attempt):
            failure = note.failure
        else:
            failure = diagnosis.from_hadoop(diagnostics, task.phase, _kind_of(attempt))
            self._observer.failed(
                FailedAttempt(str(task), failure.summary, time.time(), time.time())
            )
        if self._submission.succeeded:
            log.warning("An attempt at %s failed. %s", task, failure.summary)
            return
        try:
            self._retries.count(task, failure)
        except GaveUp as end:
            self._mailbox.close()
            raise self._error(attempt, failure, end.attempts) from None

    def _error(self, attempt: str, failure: Failure, attempts: int) -> JobError:
        if self._submission.on_yarn:
            failure = with_module_advice(failure)
        error = failure.as_error(self._step.name, self._task_of(attempt), attempts)
        if self._submission.on_yarn and attempt not in self._notes:
            error.add_note(f"Its logs: yarn logs -applicationId {self._submission.application_id}")
        return error

    def _task_of(self, attempt: str) -> TaskSpec:
        number = int(attempt.split("_")[-2])
        return (
            self._stage.tasks[number] if _kind_of(attempt) == "map" else TaskSpec("reduce", number)
        )

    def _could_not_start(self, problem: str) -> JobError:
        return JobError(f"{self._step.name} could not start. {problem}")

    def _cause(self) -> HappyError:
        submission = self._submission
        if task := re.search(r"Task failed task_(\w+)", submission.ending):
            attempts = [each for each in self._notes if each.startswith(f"attempt_{task[1]}_")]
            if attempts:
                return self._error(attempts[-1], self._notes[attempts[-1]].failure, len(attempts))
        printed = "\n".join(submission.last_lines)
        if (task or not submission.on_yarn) and (
            problem := self._unfit_node or diagnosis.unfit_node(printed, self._needs)
        ):
            return self._could_not_start(problem)
        return diagnosis.from_client(self._step.name, submission)


def _kind_of(attempt: str) -> str:
    return "map" if attempt.split("_")[-3] == "m" else "reduce"
