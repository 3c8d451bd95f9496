"""What the `teamport tasks` commands do."""

import getpass
import sys
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

import click
from pathvalidate import sanitize_filename
from pydantic_core import to_json

from teamport.cli.terminal import fill_form, say, say_json, say_table
from teamport.core.errors import RefusedError
from teamport.core.forms import form_answer, form_message, form_schema
from teamport.core.questions import Question
from teamport.core.results import task_state, task_summary, timestamp
from teamport.core.shapes import JsonObject
from teamport.core.task import Status, Task
from teamport.core.timeline import timeline
from teamport.tasks.store import Store

_CARRIES_ON = "The task carries on when it is next waited for: tell the host to go on."


class Desk:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def list(
        self, status: Status | None, team_id: str | None, limit: int, as_json: bool
    ) -> None:
        page = await self._store.tasks.page(
            status=status, teams=[team_id] if team_id else [], size=limit
        )
        if as_json:
            say_json(
                {"tasks": [task_summary(task) | {"team_id": task.team} for task in page.tasks]}
            )
        elif not page.tasks:
            say(f"No such tasks in {self._store.label}.")
        else:
            rows = [(t.id, t.status, t.tool, _local_time(t.updated_at)) for t in page.tasks]
            say_table(("Task", "Status", "Tool", "Last change"), rows)
            if page.next_cursor:
                say("There are older ones: raise --limit to see them.", dim=True)

    async def show(self, task_id: str, as_json: bool) -> None:
        task = await self._store.tasks.find(task_id)
        details = {
            **task_state(task),
            **task_summary(task),
            "team_id": task.team,
            "arguments": await self._store.tasks.arguments(task.id),
            "ran": await self._store.ledger.ran(task.id),
        }
        if as_json:
            say_json(details | _history(task))
            return
        for name, value in details.items():
            if value != []:
                say(f"{name:<11}{value if isinstance(value, str) else to_json(value).decode()}")
        _say_history(task)

    async def answer(self, task_id: str, answer: str | None) -> None:
        task, question = await self._waiting(task_id)
        if question.kind == "approval":
            raise RefusedError("It waits for an approval. Decide it with `teamport tasks approve`.")
        await self._record(task, question, _ask(task, question) if answer is None else answer)
        say(f"Answered. {_CARRIES_ON}")

    async def approve(self, task_id: str) -> None:
        task, question = await self._waiting(task_id)
        if question.kind != "approval":
            raise RefusedError("It waits for an answer. Give it with `teamport tasks answer`.")
        if not sys.stdin.isatty():
            raise RefusedError("Only a person approves: run this command at a terminal.")
        approved = _ask(task, question)
        await self._record(task, question, approved)
        say(f"{'Approved' if approved else 'Refused'}. {_CARRIES_ON}")

    async def cancel(self, task_id: str) -> None:
        task = await self._store.tasks.change(task_id, Task.cancelled)
        if task.status != "cancelled":
            raise RefusedError(f"The task has already {task.status}, so there is nothing to stop.")
        say("Cancelled.")
        for call in await self._store.ledger.ran(task.id):
            say(f"It had called {call['tool']} (outcome: {call['outcome']}).")

    async def export(self, task_id: str, folder: Path | None) -> None:
        task = await self._store.tasks.find(task_id)
        if task.status != "completed" and not task.artifacts:
            raise RefusedError(f"The task is {task.status}, with no output or artifacts to save.")
        folder = folder or Path(task.id)
        files = (
            {"output.json": to_json(task.output, indent=2)} if task.status == "completed" else {}
        )
        for artifact in task.artifacts:
            # An agent chose the name, so it must not choose the folder too.
            name = sanitize_filename(artifact.name, replacement_text="_").lstrip(".") or "artifact"
            while name.casefold() in map(str.casefold, files):
                name = f"_{name}"
            if (data := await self._store.artifacts.content(task, artifact)) is not None:
                files[name] = data
        _write_new_files(folder, files)

    async def _waiting(self, task_id: str) -> tuple[Task, Question]:
        task = await self._store.tasks.find(task_id)
        if task.question is None:
            raise RefusedError(f"The task is {task.status}, and waits for no answer.")
        return task, task.question

    async def _record(self, task: Task, question: Question, value: object) -> None:
        await self._store.record_answer(task, question.id, value, via="terminal", by=_user())


def _user() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return None


def _history(task: Task) -> JsonObject:
    return {
        "usage": task.usage.model_dump(),
        "answers": [
            {
                "question": each.question.action or each.question.message,
                "answer": each.value,
                "via": each.via,
                "by": each.by,
                "at": timestamp(each.at),
            }
            for each in task.answers
        ],
        "timeline": [asdict(each) | {"at": timestamp(each.at)} for each in timeline(task)],
    }


def _say_history(task: Task) -> None:
    usage = task.usage
    say(
        f"{'usage':<11}model calls: {usage.model_calls:,}; "
        f"tokens: {usage.input_tokens:,} in, {usage.output_tokens:,} out\n"
    )
    for moment in timeline(task):
        words = f"{moment.text}: {moment.detail}" if moment.detail else moment.text
        # On one line, so that an answer cannot pass for a line of the timeline.
        say(f"{_local_time(moment.at)}  {' '.join(words.splitlines())}")


def _ask(task: Task, question: Question) -> object:
    if (filled := fill_form(form_message(question, task.id), form_schema(question))) is None:
        raise click.Abort
    return form_answer(question, filled)


def _write_new_files(folder: Path, files: dict[str, bytes]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in files.items():
            if (folder / name).exists() and (folder / name).read_bytes() != data:
                raise RefusedError(f"{folder / name} already exists. Choose another folder.")
        for name, data in files.items():
            (folder / name).write_bytes(data)
            say(str(folder / name))
    except OSError as error:
        raise RefusedError(f"Cannot write {error.filename}: {error.strerror}.") from None


def _local_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).strftime("%Y-%m-%d %H:%M:%S")
