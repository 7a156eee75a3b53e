"""The most tokens that Anthropic's own kinds of block can be."""

from governance.gateway.document import Object, inner, kind_of
from governance.gateway.memory import stand_in
from governance.gateway.protocols.common.blocks import BlockReader

IMAGE_TOKENS = 5000  # Anthropic scales an image down until it fits this.


class Content(BlockReader):
    def _special(self, kind: str, block: Object) -> bool:
        match kind:
            case "image":
                block["source"] = stand_in(inner(block, "source").get("data") or block.get("source"))
                self._tokens += IMAGE_TOKENS
            case "document" if kind_of(source := inner(block, "source")) in ("text", "content"):
                self._blocks(source)
            case "tool_addition":
                self._added_tools(inner(block, "tool").get("definition"))
            case _:
                return False
        return True
