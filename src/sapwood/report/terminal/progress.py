"""Progress bars on standard error, and the notice that kernels are compiling."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from sapwood.base.running import COMPILING, Run, watcher
from sapwood.base.words import on_command_line
from sapwood.kernels.jit import announcing_compilation


class _Bars:
    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        console = Console(stderr=True)
        self.bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
        )
        self.live, self._told = console.is_terminal or console.is_jupyter, set[str]()

    def begin(self, title: str, steps: int | None) -> int:
        # Without a terminal, a line for each stage stands in for the bars.
        if not self.live and title not in self._told:
            self._told.add(title)
            print(title, file=sys.stderr)  # noqa: T201
        return self.bars.add_task(title, total=steps)

    def advance(self, stage: int) -> None:
        self.bars.advance(stage)  # type: ignore[arg-type]

    def end(self, stage: int) -> None:
        self.bars.remove_task(stage)  # type: ignore[arg-type]


class _CompileNoticeOnly:
    def __init__(self) -> None:
        self._told = False

    def begin(self, title: str, steps: int | None) -> int:  # noqa: ARG002
        if title == COMPILING and not self._told:
            self._told = True
            print(title, file=sys.stderr)  # noqa: T201
        return 0

    def advance(self, stage: int) -> None: ...

    def end(self, stage: int) -> None: ...


@contextmanager
def showing_progress(run: Run) -> Iterator[None]:
    if watcher.get() is not None or not (run.progress or on_command_line.get()):
        yield
        return
    bars = _Bars() if run.progress else None
    token = watcher.set(bars or _CompileNoticeOnly())
    try:
        if bars and bars.live:
            bars.bars.start()
        with announcing_compilation():
            yield
    finally:
        if bars and bars.live:
            bars.bars.stop()
        watcher.reset(token)
