"""The user's files stay as they are: what a run writes, moves or deletes goes to drafts in a scratch folder.

Python's own calls on files are redirected, and so are the libraries' savers that go past those. A run that reads a file
which it has written gets the draft. Any other change that Python announces to an audit hook is refused.
"""

import contextlib
import functools
import inspect
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar

OPENERS = (
    "builtins.open",
    "io.open",
    "os.open",
    "bz2._builtin_open",
    "tarfile.bltn_open",
    "numpy.lib._datasource.open",
)
READERS = ("os.stat", "os.lstat", "os.listdir", "os.scandir", "os.access")
WRITERS = {
    **dict.fromkeys(("os.mkdir", "os.remove", "os.unlink", "os.rmdir", "os.chmod", "os.utime", "shutil.rmtree"), (0,)),
    **dict.fromkeys(("os.rename", "os.replace"), (0, 1)),
    **dict.fromkeys(
        ("torch.save", "torch.jit.save", "pyarrow.parquet.write_table", "pyarrow.feather.write_feather"), (1,)
    ),
    **dict.fromkeys((f"safetensors.{each}.save_file" for each in ("numpy", "torch", "flax")), (1,)),
    **dict.fromkeys(
        ("os.symlink", "os.link", "torch.serialization.save", "torch.jit.RecursiveScriptModule.save"), (1,)
    ),
    **dict.fromkeys(("sqlite3.connect", "h5py._hl.files.make_fid"), (0,)),
}
"""With the positions of their paths."""
CHANGES = {f"os.{name}" for name in ("mkdir", "remove", "rmdir", "rename", "truncate", "chmod", "link", "symlink")}
PROGRAMS = {"os.system", "os.exec", "os.posix_spawn", "os.spawn", "subprocess.Popen"}
THREAD_SECONDS = 2.0
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC


class Drafts:
    _active: ClassVar["Drafts | None"] = None
    _is_audited: ClassVar[bool] = False

    def __init__(self) -> None:
        self._folder = tempfile.gettempdir()  # Finding it holds a lock while it opens files, so that is done first.
        self._scratch: Path | None = None
        self._drafted: set[str] = set()
        self._exempt: set[int | None] = set()
        """Threads that are not the run's, and any that is inside one of these calls."""

    def stand_ins(self) -> dict[str, Callable[[Any], Any]]:
        """For each function's name, what makes its redirected form from it."""
        chosen = {name: functools.partial(self._redirected, positions=at) for name, at in WRITERS.items()}
        return chosen | dict.fromkeys(OPENERS, self._opener) | dict.fromkeys(READERS, self._reader)

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        if not Drafts._is_audited:  # An audit hook cannot be removed, so there is only ever one.
            sys.addaudithook(_audit)
            Drafts._is_audited = True
        self._exempt = {thread.ident for thread in threading.enumerate()} - {threading.get_ident()}
        Drafts._active = self
        try:
            yield
        finally:
            for thread in threading.enumerate():  # Such as one that saves a checkpoint.
                if thread.ident not in self._exempt and thread is not threading.current_thread() and not thread.daemon:
                    thread.join(THREAD_SECONDS)
            Drafts._active = None
            if self._scratch is not None:
                shutil.rmtree(self._scratch, ignore_errors=True)
            self._scratch = None
            self._drafted = set()

    @property
    def applies(self) -> bool:
        return Drafts._active is self and threading.get_ident() not in self._exempt

    def _calling(self, function: Any, redirect: Callable[[list[Any], dict[str, Any]], None]) -> Any:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            if not self.applies or any(kwargs.get(name) is not None for name in ("dir_fd", "src_dir_fd")):
                return function(*args, **kwargs)
            if "opener" in kwargs and args and os.path.isdir(args[0]):  # As `tempfile` does. The opener names the file.
                return function(*args, **kwargs)
            self._exempt.add(threading.get_ident())
            try:
                given = list(args)
                if not given or function.__module__ not in ("posix", "nt", "io", "_io", "_sqlite3"):
                    bound = inspect.signature(function).bind(*args, **kwargs)
                    given = list(bound.args)
                    kwargs = bound.kwargs
                redirect(given, kwargs)
                return function(*given, **kwargs)
            finally:
                self._exempt.discard(threading.get_ident())

        return call

    def _redirected(self, function: Any, positions: tuple[int, ...]) -> Any:
        def redirect(args: list[Any], kwargs: dict[str, Any]) -> None:
            for position in positions:
                path = args[position]
                args[position] = self._draft(path)
                if function.__name__ in ("rmtree", "rmdir") and (name := _absolute(path)):
                    self._drafted.add(name)  # From now on the folder is looked for among the drafts.

        return self._calling(function, redirect)

    def _opener(self, function: Any) -> Any:
        def redirect(args: list[Any], kwargs: dict[str, Any]) -> None:
            mode = args[1] if len(args) > 1 else kwargs.get("flags", kwargs.get("mode", "r"))
            writes = mode & WRITING if isinstance(mode, int) else not set(mode).isdisjoint("wax+")
            if writes:
                args[0] = self._draft(args[0], is_replaced="w" in str(mode))
            else:
                args[0] = self._latest(args[0])

        return self._calling(function, redirect)

    def _reader(self, function: Any) -> Any:
        def redirect(args: list[Any], kwargs: dict[str, Any]) -> None:
            args[:1] = map(self._latest, args[:1])

        return self._calling(function, redirect)

    def _latest(self, path: Any) -> Any:
        return self._draft(path) if self._drafted and _absolute(path) in self._drafted else path

    def _draft(self, path: Any, *, is_replaced: bool = False) -> Any:
        """A path in the scratch folder, which at first holds what the user's does."""
        if (name := _absolute(path)) is None or name == os.devnull:
            return path
        self._scratch = self._scratch or Path(tempfile.mkdtemp(prefix="convexclf-", dir=self._folder))
        real = Path(name)
        if real.is_relative_to(self._scratch):
            return path
        draft = self._scratch.joinpath(real.drive.strip(":"), *real.parts[1:])
        if name not in self._drafted:
            if real.parent.is_dir():
                draft.parent.mkdir(parents=True, exist_ok=True)
            if real.is_file() and not is_replaced:
                shutil.copyfile(real, draft)
            if real.is_dir():  # It is still read where it is.
                draft.mkdir(exist_ok=True)
                return str(draft)
            self._drafted.add(name)
        return str(draft)


def _absolute(path: Any) -> str | None:
    """None for an open file or its number."""
    return os.path.abspath(os.fsdecode(path)) if isinstance(path, str | bytes | os.PathLike) else None


def _audit(event: str, details: tuple[Any, ...]) -> None:
    if (drafts := Drafts._active) is None:
        return
    is_write = event == "open" and details[2] & WRITING and _absolute(details[0]) not in (None, os.devnull)
    is_write = is_write and not os.path.isdir(details[0])
    if (is_write or event in CHANGES) and drafts.applies:
        raise PermissionError(f"a check does not let the code change {details[0]} in this way")
    if event in PROGRAMS and drafts.applies:
        raise PermissionError("a check does not let the code start another program, which could change your files")
