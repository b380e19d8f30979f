"""Writing files so that a failure loses nothing."""

import json
import uuid
from pathlib import Path
from typing import Any

from convexclf.errors import InputError
from convexclf.io.tables.source import PathLike
from convexclf.results import plain


def write(path: PathLike, content: str | bytes) -> None:
    """Replace the file in one step, so that it is never seen half written."""
    target = Path(path).resolve()
    data = content.encode() if isinstance(content, str) else content
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        if Path(path).exists() and not Path(path).is_file():  # A pipe or device is written to, never replaced.
            Path(path).write_bytes(data)
            return
        draft.touch(target.stat().st_mode & 0o777 if target.exists() else 0o666)
        draft.write_bytes(data)
        draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        if draft.exists():
            draft.unlink()


def json_text(value: Any) -> str:
    return json.dumps(plain(value), allow_nan=False)
