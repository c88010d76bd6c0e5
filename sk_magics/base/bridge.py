"""One async engine on one daemon thread, and the ways in and out of it.

Whoever waits for the engine also serves it: the user's own functions are handed back and run on the caller's
thread. So a skill may hold an object that is bound to its thread, and an interrupt stops it.
"""

import asyncio
import atexit
import contextlib
import contextvars
import functools
import os
import queue
import threading
import time
import types
from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, TypeAlias, TypeVar

from sk_magics.base.errors import SkError, users_frames

T = TypeVar("T")
Work: TypeAlias = Coroutine[Any, Any, T]
_Mail: TypeAlias = Callable[[], None] | str | None  # a job to run, a streamed piece, or the end

_TICK_SECONDS = 0.1  # ipykernel notices an interrupt under `await`, and Windows in a wait, only on waking
_TIDY_SECONDS = 2.0  # how long a cancelled run may take to put its state in order
_MAX_THREADS = 64


class _Engine:
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self.workers = ThreadPoolExecutor(_MAX_THREADS, thread_name_prefix="sk_magics-worker")
        self.closers: list[Callable[[], Awaitable[object]]] = []
        self.calls: set[_Call[Any]] = set()
        self.admitting = threading.RLock()
        self.thread = threading.Thread(target=self.loop.run_forever, name="sk_magics-engine", daemon=True)
        self.thread.start()

    async def close(self) -> None:
        await asyncio.gather(*(close() for close in self.closers), return_exceptions=True)


_engines: dict[int, _Engine] = {}  # by process, because a fork inherits the loop but not its thread
_starting = threading.Lock()


def _engine() -> _Engine:
    if (process := os.getpid()) not in _engines:
        with _starting:
            if process not in _engines:
                _engines[process] = _Engine()
    return _engines[process]


@atexit.register
def _shut_down() -> None:
    if engine := _engines.get(os.getpid()):
        with contextlib.suppress(TimeoutError):
            asyncio.run_coroutine_threadsafe(engine.close(), engine.loop).result(_TIDY_SECONDS)


def at_exit(close: Callable[[], Awaitable[object]]) -> None:
    """Have `close` awaited on the engine when the process ends."""
    _engine().closers.append(close)


class _Call(Generic[T]):
    """One piece of work on the engine, and the mailbox of the caller who waits for it."""

    def __init__(
        self, caller_loop: asyncio.AbstractEventLoop | None = None, context: contextvars.Context | None = None
    ) -> None:
        self.caller_loop = caller_loop
        self.mailbox: queue.SimpleQueue[_Mail] = queue.SimpleQueue()
        self.has_mail = asyncio.Event() if caller_loop else None
        self.finished = False
        self.context = contextvars.copy_context() if context is None else context
        self.context.run(_call.set, self)
        self.task: asyncio.Task[None] | None = None
        self.value: T
        self.error: BaseException | None = None

    def start(self, work: Work[T]) -> None:
        with (engine := _engine()).admitting:
            engine.calls.add(self)
        engine.loop.call_soon_threadsafe(self._spawn, work)

    def _spawn(self, work: Work[T]) -> None:
        self.task = asyncio.get_running_loop().create_task(self._finish(work), context=self.context)

    async def _finish(self, work: Work[T]) -> None:
        try:
            self.value = await work
        except BaseException as error:  # even SystemExit belongs to the caller, and must not stop the engine
            self.error = error
        _engine().calls.discard(self)
        self.finished = True
        self.post(None)

    def post(self, mail: _Mail) -> None:
        self.mailbox.put(mail)
        if self.caller_loop and self.has_mail:
            with contextlib.suppress(RuntimeError):  # the caller's loop has closed
                self.caller_loop.call_soon_threadsafe(self.has_mail.set)

    def cancel(self) -> None:
        # One turn of the loop later, so that a result already handed over is kept.
        loop = _engine().loop
        loop.call_soon_threadsafe(loop.call_soon, lambda: self.task and self.task.cancel())

    def result(self) -> T:
        if self.error is not None:
            raise self.error.with_traceback(users_frames(self.error))
        return self.value

    def serve(self, work: Work[T]) -> Iterator[str]:
        """Start the work, then run the jobs it hands back and yield its pieces, until it ends."""
        if threading.current_thread() is _engine().thread:
            work.close()
            raise SkError("A blocking call cannot be made inside an async function. Use `await fn.acall(...)` there.")
        try:
            self.start(work)
            while (mail := self._next_mail()) is not None:
                if isinstance(mail, str):
                    yield mail
                else:
                    mail()
        except BaseException:
            self.cancel()
            deadline = time.monotonic() + _TIDY_SECONDS
            while not self.finished and time.monotonic() < deadline:
                time.sleep(0.002)
            raise

    def _next_mail(self) -> _Mail:
        while True:
            try:
                return self.mailbox.get(timeout=_TICK_SECONDS)
            except queue.Empty:
                continue


_call: contextvars.ContextVar[_Call[Any] | None] = contextvars.ContextVar("sk_magics.call", default=None)


def block(work: Work[T], context: contextvars.Context | None = None) -> T:
    """Run `work` on the engine and wait for it. Anything that stops the wait, such as an interrupt, cancels it."""
    call: _Call[T] = _Call(context=context)
    for _ in call.serve(work):
        pass
    return call.result()


def block_if_needed(work: Work[T]) -> T:
    """`block`, for work that needs no event loop until it awaits `to_engine`.

    If the engine is idle, it starts on this thread. A replayed call ends there, and saves half its time.
    """
    context = contextvars.copy_context()
    with (engine := _engine()).admitting:
        if not engine.calls and threading.current_thread() is not engine.thread:
            try:
                context.run(work.send, None)
            except StopIteration as finished:
                value: T = finished.value
                return value
            work = _resumed(work)
    return block(work, context)


async def _resumed(work: Work[T]) -> T:
    @types.coroutine
    def rest() -> Generator[Any, Any, T]:  # `await work` would refuse a coroutine that has begun
        return (yield from work.__await__())

    return await rest()


async def to_engine() -> None:
    if threading.current_thread() is not _engine().thread:
        await asyncio.sleep(0)


def iterate(start: Callable[[Callable[[str], None]], Work[object]]) -> Iterator[str]:
    """Yield the pieces that `start(emit)` emits on the engine. Closing the iterator cancels the work."""
    call: _Call[object] = _Call()
    yield from call.serve(start(call.post))
    call.result()


async def wait(work: Work[T]) -> T:
    """Run `work` on the engine and await it from any event loop."""
    loop = asyncio.get_running_loop()
    if loop is _engine().loop:
        return await work
    call: _Call[T] = _Call(loop)
    assert call.has_mail
    try:
        call.start(work)
        while not call.finished:
            tick = loop.call_later(_TICK_SECONDS, call.has_mail.set)
            await call.has_mail.wait()
            tick.cancel()
            call.has_mail.clear()
            while not call.mailbox.empty():
                if callable(job := call.mailbox.get()):
                    job()
    except BaseException:
        call.cancel()
        deadline = loop.time() + _TIDY_SECONDS
        while not call.finished and loop.time() < deadline:  # noqa: ASYNC110 (the flag is set on another thread)
            await asyncio.sleep(0.002)
        raise
    return call.result()


async def on_caller(function: Callable[[], T]) -> T:
    """From the engine, run a blocking function on the thread that is waiting for this work."""
    call = _call.get()
    if call is None or call.finished:  # a background task has outlived the call that started it
        return await on_thread(function)
    loop = asyncio.get_running_loop()
    outcome: asyncio.Future[tuple[Any, Exception | None]] = loop.create_future()
    context = contextvars.copy_context()

    def settle(pair: tuple[Any, Exception | None]) -> None:
        if not outcome.done():
            outcome.set_result(pair)

    def job() -> None:
        if outcome.cancelled():
            return
        try:
            pair: tuple[Any, Exception | None] = context.run(function), None
        except Exception as error:
            pair = None, error
        loop.call_soon_threadsafe(settle, pair)

    call.post(job)
    value: T
    value, failure = await outcome
    if failure is not None:
        raise failure
    return value


async def on_thread(function: Callable[[], T]) -> T:
    """From the engine, run a blocking function on a worker thread."""
    in_context = functools.partial(contextvars.copy_context().run, function)
    return await asyncio.get_running_loop().run_in_executor(_engine().workers, in_context)


async def on_caller_loop(work: Work[T]) -> T:
    """From the engine, run the user's coroutine: on the caller's loop under `await`, and else right here."""
    call = _call.get()
    if call and call.caller_loop and not call.finished:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, call.caller_loop))
    try:
        return await work
    except RuntimeError as error:
        if "different loop" in str(error) or "different event loop" in str(error):
            raise SkError(
                "An async function used something that belongs to the notebook's event loop. "
                "Make the outer call with `await`, as in `await fn.acall(...)`."
            ) from error
        raise


async def ask_user_code(function: Callable[..., Any], *arguments: Any) -> Any:
    """From the engine, call one of the user's callbacks, sync or async."""
    answer = await on_caller(lambda: function(*arguments))
    return await on_caller_loop(answer) if asyncio.iscoroutine(answer) else answer


async def together(*works: Work[Any]) -> None:
    """Run coroutines at once. The first failure cancels the rest, and is raised as itself."""
    if len(works) == 1:
        await works[0]
        return
    try:
        async with asyncio.TaskGroup() as group:
            for work in works:
                group.create_task(work)
    except BaseExceptionGroup as failures:
        first = failures.exceptions[0]
    else:
        return
    raise first
