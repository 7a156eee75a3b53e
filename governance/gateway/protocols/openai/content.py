"""The most tokens that OpenAI's own kinds of block can be."""

from governance.gateway.document import Object, inner, objects
from governance.gateway.memory import stand_in
from governance.gateway.protocols.common.blocks import BlockReader

# OpenAI scales an image down until it fits these.
IMAGE_TOKENS_BY_DETAIL = {"low": 3000, "high": 6500}
ANY_IMAGE_TOKENS = 36_000
GPT_4O_MINI_IMAGE_TOKENS = 48_200
# Base64 characters to a token, at the lowest bit rate of each format.
WAV_PER_TOKEN, COMPRESSED_AUDIO_PER_TOKEN = 256, 32


class Content(BlockReader):
    def __init__(self, model: str, request: Object) -> None:
        super().__init__()
        self.model = model
        self.stored = request.get("store") is not False  # Whether the provider can look up an item by its id.
        self.media: list[Object] = []  # As the Responses API would take them.
        self.note_caching(inner(request, "prompt_cache_options"))  # OpenAI writes to its cache unasked.
        if request.get("prompt_cache_retention") == "24h":
            self.cache_write = "1h"

    def _special(self, kind: str, block: Object) -> bool:
        match kind:
            case "image_url" | "input_image" | "computer_screenshot":
                self._image(block)
            case "input_audio" if type(data := inner(block, "input_audio").get("data")) is str and "://" not in data:
                self.audio, block["input_audio"] = True, stand_in(data)
                self._tokens += len(data) // (WAV_PER_TOKEN if data.startswith("UklGR") else COMPRESSED_AUDIO_PER_TOKEN)
            case "file":
                self.media.append({**inner(block, "file"), "type": "input_file"})
                return False
            case "reasoning" if block.get("encrypted_content") or not (self.stored and block.get("id")):
                pass
            case "reasoning" if block.get("content"):  # Open models give it as plain text.
                pass
            case "web_search_call" if not self.stored:
                pass
            case "additional_tools" | "tool_search_output":
                self._added_tools(block.get("tools"))
            case "configuration_update":
                self._added_tools(
                    [tool for how in ("add", "replace") for tool in objects(inner(block, "tools").get(how))]
                )
            case _:
                return False
        return True

    def _image(self, block: Object) -> None:
        image = inner(block, "image_url") or block
        url, detail = image.get("url") or block.get("image_url"), str(image.get("detail") or "auto")
        self.media.append({"type": "input_image", "image_url": url, "detail": detail})
        block["image_url"] = stand_in([url, detail])
        if detail != "low" and "gpt-4o-mini" in self.model.lower():
            self._tokens += GPT_4O_MINI_IMAGE_TOKENS
        else:
            self._tokens += IMAGE_TOKENS_BY_DETAIL.get(detail, ANY_IMAGE_TOKENS)
