from governance.alerts.kinds.base import Kind
from governance.alerts.kinds.email import Email
from governance.alerts.kinds.slack import Slack
from governance.alerts.kinds.webhook import Webhook

KINDS: dict[str, Kind] = {"email": Email(), "slack": Slack(), "webhook": Webhook()}
