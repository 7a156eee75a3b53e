"""Numbers and dates as spreadsheets of any locale spell them. Each function raises ValueError with a sentence."""

import functools
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from decimal import Decimal

# Between digits, a space or an apostrophe only ever sets off thousands: "12 50" is not 1250.
DECORATION = re.compile(r"US\$|USD|\$|(?<!\d)[\s'’]|[\s'’](?!\d)|[\s'’](?=\d{3}(?!\d))", re.IGNORECASE)
WHOLE = re.compile(r"(\d{1,15})(?:[.,]0{1,2})?|([1-9]\d{0,2}(?:([.,])\d{3})(?:\3\d{3}){0,3})")
WITH_POINT = re.compile(r"(\d{0,20}|[1-9]\d{0,2}(,\d{2,3}){0,5},\d{3})(\.\d{0,30})?([eE][-+]?\d\d?)?")
SWAP_MARKS = str.maketrans(".,", ",.")
EITHER_WAY = re.compile(r"(\d\d?)[/-](\d\d?)[/-]\d{4}")
TIME = re.compile(r" (\d\d?:.*)")
# Day first comes before month first.
DATES = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"),
)
TIMES = ("%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p")


def decimal_mark(amounts: Iterable[str], separator: str) -> str | None:
    """The file's own, as the amounts that read only one way show it. None if they do not agree or say."""
    texts = set(amounts)
    shown = {next(iter(readings)) for text in texts if len(readings := _readings(text)) == 1}
    if not shown and separator == "," and not any("," in text for text in texts):
        return "."
    return shown.pop() if len(shown) == 1 else None


def amount(text: str, mark: str | None) -> Decimal:
    readings = _readings(text)
    if not readings:
        raise ValueError(f"“{text}” is not an amount in dollars, such as 12.50.")
    if len(set(readings.values())) == 1:
        return next(iter(readings.values()))
    if mark is None:
        small, large = sorted(readings.values())
        raise ValueError(f"“{text}” could mean {small} or {large}. Write {small}0 or {large}.")
    return readings[mark]


def _readings(text: str) -> dict[str, Decimal]:
    """By decimal mark."""
    bare = DECORATION.sub("", text)
    spellings = {".": bare, ",": bare.translate(SWAP_MARKS)} if re.match(r"[.,]?\d", bare) else {}
    return {mark: Decimal(form.replace(",", "")) for mark, form in spellings.items() if WITH_POINT.fullmatch(form)}


def whole_number(text: str) -> int:
    found = WHOLE.fullmatch(DECORATION.sub("", text))
    if not found:
        raise ValueError(f"“{text}” is not a whole number.")
    return int(re.sub(r"\D", "", found[1] or found[2]))


def day_comes_first(dates: Iterable[str]) -> bool | None:
    """As the file's dates that read only one way, such as 14/03/2027, show it. None if they do not agree or say."""
    pairs = [(int(found[1]), int(found[2])) for text in set(dates) if (found := EITHER_WAY.match(text))]
    shown = {first > 12 for first, second in pairs if max(first, second) > 12}
    return shown.pop() if len(shown) == 1 else None


@functools.lru_cache(maxsize=1024)
def moment(text: str, day_first: bool | None = None) -> datetime:
    """With no zone of its own, the caller takes it as UTC."""
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    time = TIME.search(text)
    days = list(_parsed(text[: time.start()] if time else text, DATES))
    readings = [datetime.combine(day, at.time()) for day in days for at in _parsed(time[1] if time else "0:00", TIMES)]
    if not readings:
        raise ValueError(f"“{text}” is not a date, such as 2027-03-01.")
    if len(set(readings)) > 1 and day_first is None:
        first, second = sorted(readings)
        raise ValueError(f"“{text}” could mean {first:%Y-%m-%d} or {second:%Y-%m-%d}. Write one of those.")
    return readings[0 if day_first else -1]


def _parsed(text: str, spellings: Iterable[str]) -> Iterator[datetime]:
    for spelling in spellings:
        with suppress(ValueError):
            yield datetime.strptime(text, spelling)  # noqa: DTZ007
