from abc import ABC, abstractmethod

from governance.alerts.messages import Message
from governance.alerts.models import Channel


class Failure(Exception):
    """A send that is worth another try. Its text is shown to people, so it never holds the target."""

    def __init__(self, text: str, *, retry_after_s: float = 0) -> None:
        super().__init__(text)
        self.retry_after_s = retry_after_s


class PermanentFailure(Failure):
    """Trying again will not help until someone changes something."""


class Gone(PermanentFailure):
    """The receiver wants nothing more, which disables the channel."""


class Kind(ABC):
    digests = True  # Whether everything that is waiting goes out as one message.
    gap_s = 0  # From the end of one send to the start of the next.

    @abstractmethod
    def hint(self, target: str) -> str:
        """As much of the target as may be shown. Raises a Problem if it is no target for this kind."""

    @abstractmethod
    def send(self, channel: Channel, target: str, message: Message) -> None:
        """Returns once the receiver has accepted the message, and otherwise raises a Failure."""

    def new_secret(self) -> str | None:
        return None

    def obstacle(self) -> str | None:
        """Why nothing of this kind can be sent from here."""
        return None
