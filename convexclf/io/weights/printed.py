"""What `print` shows of NumPy's, PyTorch's, JAX's and TensorFlow's arrays, of R's vectors, and of tables."""

import json
import re
from typing import Any

from convexclf.errors import InputError

OPENING = re.compile(r"(Parameter containing:\s*)?(\[|\(|(array|tensor|Array|tf\.Tensor)\()")
NO_NUMBERS = re.compile(r"Parameter containing:|\b\w+=(\(.*?\)|<.*?>|[^,)]*)|[A-Za-z][\w.]*(?=\()")
R_COUNTER = re.compile(r"^\s*\[\d+\]", re.MULTILINE)
TOKEN = re.compile(r"[\[\]]|[^\s,()\[\]]+")
LABEL = re.compile(r"^\s*(?:(coef\w*|weights?|w)|intercept_?|bias|b)\s*[:=]", re.IGNORECASE | re.MULTILINE)
TWO_WORDS = re.compile(r"\b(std\.?|[zt]|odds) (err(?:or)?|value|ratio)\b", re.IGNORECASE)
AROUND_A_TABLE = re.compile(
    r"^(Name: .*, )?dtype: \w+\s*\Z|^[=-]{3,}\s*$|^Signif\. codes.*| +[*.]{1,3} *$", re.MULTILINE
)


def as_a_table(text: str) -> str:
    """Without its footer, rules and stars, and with the usual headings of two words joined."""
    return AROUND_A_TABLE.sub("", TWO_WORDS.sub(r"\1_\2", text))


def labelled_arrays(text: str) -> dict[str, Any] | None:
    """w and b, if each was printed after a word for it, as in ``Intercept: [0.5]``."""
    start, *parts = LABEL.split(text)
    arrays = {"w" if is_w else "b": array for is_w, array in zip(parts[::2], parts[1::2], strict=True)}
    if start or len(parts) != 4 or len(arrays) != 2:
        return None
    return {name: found[0] if len(found := arrays_in(array)) == 1 else found for name, array in arrays.items()}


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
