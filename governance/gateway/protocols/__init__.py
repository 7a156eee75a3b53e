"""One package for each protocol. `base` says what a package supplies."""

from governance.gateway.protocols.anthropic import Anthropic
from governance.gateway.protocols.base import Protocol
from governance.gateway.protocols.bedrock import Bedrock
from governance.gateway.protocols.gemini import Gemini
from governance.gateway.protocols.openai import OpenAI

# Where two have the same path and the client does not show which it speaks, the first is taken.
PROTOCOLS: dict[str, Protocol] = {protocol.name: protocol for protocol in (OpenAI(), Anthropic(), Gemini(), Bedrock())}
