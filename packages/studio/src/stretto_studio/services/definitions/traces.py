"""JSONL traces: text that was sent, and for admins the server's own files."""

from __future__ import annotations

from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from pydantic import ValidationError

from stretto_protocols import ConfigError
from stretto_studio.launch import home
from stretto_studio.services.access import Caller
from stretto_studio.services.definitions.views import Trace, TraceFile, TraceLine, TraceQuestion
from stretto_studio.services.errors import NotFoundError
from stretto_studio.services.paging import Page


class Traces:
    def __init__(self) -> None:
        #: The server's `--trace`.
        self.file: Path | None = None

    def _files(self, caller: Caller) -> dict[str, Path]:
        caller.require_admin()  # they mix all projects
        paths = [*home().glob("*.jsonl"), *home().glob("traces/*.jsonl")]
        found = {path.relative_to(home()).as_posix(): path for path in sorted(paths)}
        found |= {self.file.name: self.file} if self.file else {}
        return {name: path for name, path in found.items() if path.is_file()}

    def files(self, caller: Caller) -> Page[TraceFile]:
        """None, to anyone but an admin."""
        stats = {name: path.stat() for name, path in self._files(caller).items()} if caller.admin else {}
        return Page(
            items=[
                TraceFile(name=name, bytes=stat.st_size, modified=datetime.fromtimestamp(stat.st_mtime, UTC))
                for name, stat in stats.items()
            ]
        )

    def read(self, caller: Caller, question: TraceQuestion) -> Trace:
        from stretto_studio.headless.traces import TraceService

        service = TraceService()
        if (question.text is None) == (question.file is None):
            raise ConfigError("Give either the trace's text, or the name of one of the server's files.")
        if question.text is not None:
            service.load_text(question.text)
        elif path := self._files(caller).get(question.file or ""):
            service.load(path)
        else:
            raise NotFoundError("trace file")
        end = question.offset + question.limit
        matching = service.matching(question.event_type, question.agent, question.run_id)
        try:
            events = [TraceLine.model_validate(each) for each in islice(matching, question.offset, end + 1)]
        except ValidationError:
            raise ConfigError("A line is not a trace event. Is it a file that JsonlExporter wrote?") from None
        more = len(events) > question.limit
        return Trace(summary=service.summary(), events=events[: question.limit], next=end if more else None)
