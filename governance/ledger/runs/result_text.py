"""What the text of a tool's result says, for the progress rule.

The server and the SDK each have this file, since the SDK sends no text. A test keeps the two the same.
"""

import re

MAX_MASKED_LENGTH = 2048  # Masking is slow, and a longer result is seldom new by an id alone.
END_LENGTH = 200  # A result says how it went at its start or at its end.

# Not as part of a path or a name, and not as in `0 errors` or `"error": null`.
_FAILED = re.compile(
    r"(?<![\w/.-])(?<!no )(?<!\b0 )(?:\w*error|errors|\w*exception|traceback|fail(?:ed|ures?)?|fatal|denied|refused"
    r"|rejected|invalid|forbidden|unauthori[sz]ed|unavailable|timed out|too many requests|rate limited|unable to|cannot"
    r"|could not)(?![\w/-]|\.\w|\W{1,3}(?:null|none|false|0\b|\[\]|\{\}|\"\"))"
)
_PENDING = re.compile(
    r"(?<![a-z])(?:pending|queued|running|waiting|processing|building|starting|creating|deploying|provisioning"
    r"|in.?progress|please wait|(?:seconds|minutes) (?:left|remaining)|not.(?:yet )?(?:ready|done|finished|completed?)"
    r"|(?:ready|done|finished|completed?)\W{1,3}false)\b"
)
_CREATED = re.compile(
    r"\b(?:created|sent|added|inserted|posted|submitted|scheduled|booked|opened|saved|placed|published)\b"
)

_TIME_OR_ID = re.compile(
    r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
    r"|\d{4}-\d\d-\d\d[t ][\d:.]+|\b\d\d?:\d\d[\d:.]*"
    r"|(?<![\d.])\d[\d.]* ?(?:[mnuµ]?s|m|h|(?:milli)?sec(?:ond)?s?|min(?:ute)?s?)(?![a-z])"
    r"|\b(?=[a-z_]*\d)(?:(?=\d*[a-z_])\w{9,}|(?=\d*[a-f])[0-9a-f]{6,})\b|(?<![\w.])\d{10}[\d.]*+(?! bytes)"
    r"|(?:#|(?:(?<![a-z])(?:p|tx?|uu?)?id|_at|_ms|time|elapsed|attempt|retry|request)\W{1,4}[a-z_-]{0,12})\d[\w.-]*"
)
# A count that changes is news: `3 of 9`, `3 emails`, `"failed": 3`.
_NO_COUNT = r'(?<!\d)(?<!ed":)(?<!ed": )(?=\d++(?![%/]| (?:of|fail|pass|error|row|item|record|file|[a-z]{3,}s\b)))'
_NUMBER = re.compile(rf"{_NO_COUNT}\d+")
# Longer than an HTTP status, or named as a reference.
_ID_IN_A_FAILURE = re.compile(rf"(?<!line ){_NO_COUNT}\d{{4,}}|\b(?:ref|req|trace|job|task|session)\W{{1,4}}\d+")
_ID_IN_A_LINK = re.compile(r"(?<=[a-z]/)\d+\b")
_LIST = re.compile(r"\},\s*\{|#\W?,\s*\W?#\W?,\s*\W?#")  # Of records, or of ids that have been masked.
_WHOLE_NUMBER = re.compile(r"(?<![\w.:-])\d+(?![\w.:-])")
_HEX_DIGITS = str.maketrans("", "", "0123456789abcdef")


def state_of(text: str) -> str:
    """`failed`, `pending` or `done`. Most protocols have no other way to say it."""
    ends = (text if len(text) <= 2 * END_LENGTH else f"{text[:END_LENGTH]}\n{text[-END_LENGTH:]}").lower()
    return "failed" if _FAILED.search(ends) else "pending" if _PENDING.search(ends) else "done"


def gist_of(text: str, *, failed: bool) -> str:
    """The text without the times and ids that make each try look new."""
    if len(text) <= MAX_MASKED_LENGTH:
        return _masked(text, failed=failed)
    if not failed:
        return text
    # Any number in the body may be a time or an id. The first and last lines sum it up, so their counts are news.
    first, last = text.lstrip().partition("\n")[0], text.rstrip().rpartition("\n")[2]
    ends = (first[:END_LENGTH], last[-END_LENGTH:])
    counts = [_WHOLE_NUMBER.findall(_masked(end, failed=True)) for end in ends]
    return f"{counts} {text.translate(_HEX_DIGITS)}"


def _masked(text: str, *, failed: bool) -> str:
    gist = _TIME_OR_ID.sub(
        "#", text.replace("Id", "_id").replace("ID", "_id").lower()
    )  # `runId` is one, `paid` is not.
    if failed:
        return _ID_IN_A_FAILURE.sub("#", gist)
    if _LIST.search(gist):  # With other ids, it is the next page.
        return text
    return (_NUMBER if _CREATED.search(gist, 0, END_LENGTH) else _ID_IN_A_LINK).sub("#", gist)
