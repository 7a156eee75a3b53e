"""Slack's incoming webhooks, and whatever accepts the same, such as Mattermost."""

import html
import re
from typing import Any

import msgspec

from governance.alerts.kinds import http
from governance.alerts.kinds.base import Failure, Kind, PermanentFailure
from governance.alerts.messages import Item, Message
from governance.alerts.models import Channel

MAX_HEADER = 150
MAX_SECTION = 3000
MAX_TEXT_PER_ITEM = 2000  # Six of these fit in one Mattermost post.
ZERO_WIDTH_SPACE = "\u200b"


class Slack(Kind):
    gap_s = 1

    def hint(self, target: str) -> str:
        return http.hint(target)

    def send(self, channel: Channel, target: str, message: Message) -> None:
        if refused := http.post(target, msgspec.json.encode(payload(message)), {}):
            if refused.status < 500 and refused.status not in (408, 429):
                raise PermanentFailure(refused.text)
            raise Failure(refused.text, retry_after_s=refused.retry_after_s)


def payload(message: Message) -> dict[str, Any]:
    """Slack shows `blocks`, with `text` in its notifications. Mattermost shows `text`."""
    blocks = [{"type": "header", "text": _plain(message.title, MAX_HEADER)}]
    texts = [] if len(message.items) == 1 else [_inert(message.title)]
    for item in message.items:
        in_header = item.headline == message.title and len(html.escape(item.headline)) <= MAX_HEADER
        blocks += _blocks(item, item.lines if in_header else [item.headline, *item.lines])
        texts.append(_inert("\n".join([item.headline, *item.lines])) + f"\n{item.action}: {item.url}")
    return {"text": "\n\n".join(texts), "blocks": blocks, "mrkdwn": False, "unfurl_links": False}


def _blocks(item: Item, lines: list[str]) -> list[dict[str, Any]]:
    link = {"type": "mrkdwn", "text": f"<{item.url}|{item.action}>", "verbatim": True}
    texts = [_plain("\n".join(lines), MAX_SECTION), link] if lines else [link]
    return [{"type": "section", "text": text} for text in texts]


def _plain(text: str, most: int) -> dict[str, Any]:
    return {"type": "plain_text", "text": _escaped(text, most), "emoji": False}


def _inert(text: str) -> str:
    """Mattermost reads @all as a mention and [a](b) as a link, with no brackets to escape."""
    return _escaped(re.sub(r"@|\](?=[(:\[])", rf"\g<0>{ZERO_WIDTH_SPACE}", text), MAX_TEXT_PER_ITEM)


def _escaped(text: str, most: int) -> str:
    escaped = html.escape(text, quote=False)
    units = escaped.encode("utf-16-le")  # The stricter count, in which an emoji is two.
    if len(units) <= 2 * most:
        return escaped
    return re.sub(r"&\w*$", "", units[: 2 * (most - 1)].decode("utf-16-le", errors="ignore")) + "…"
