"""What `print` shows of NumPy's, PyTorch's, JAX's and TensorFlow's arrays, and of R's vectors."""

import json
import re
from typing import Any

from convexclf.errors import InputError

OPENING = re.compile(r"(Parameter containing:\s*)?(\[|\(|(array|tensor|Array|tf\.Tensor)\()")
NO_NUMBERS = re.compile(r"Parameter containing:|\b\w+=(\(.*?\)|<.*?>|[^,)]*)|[A-Za-z][\w.]*(?=\()")
R_COUNTER = re.compile(r"^\s*\[\d+\]", re.MULTILINE)
TOKEN = re.compile(r"[\[\]]|[^\s,()\[\]]+")


def check_whole(text: str) -> None:
    if re.search(r"(?<![^\s,\[])\.\.\.(?![^\s,\]])", text):
        raise InputError("print left some numbers out, where it shows '...': save them with np.savetxt or to_csv")


def arrays_in(text: str) -> list[Any]:
    """Each array that was printed, as nested lists."""
    text = R_COUNTER.sub("", text) if text.startswith("[1] ") else text
    tokens = TOKEN.findall(NO_NUMBERS.sub(" ", text))
    try:
        items = [token if token in "[]" else json.dumps(float(token)) for token in tokens]
        arrays: list[Any] = json.loads(f"[{','.join(items)}]".replace("[,", "[").replace(",]", "]"))
    except ValueError as error:
        fault = "its brackets do not match" if isinstance(error, json.JSONDecodeError) else error
        raise InputError(f"not readable as JSON or as a printed array ({fault}): save the weights again") from None
    return arrays
