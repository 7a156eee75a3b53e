from governance.alerts import wording
from governance.ledger.models import Alert


def summarize(alert: Alert) -> wording.Summary:
    """A message gives a tenant's slug after its name. A page has a link instead."""
    summary, in_full = wording.summarize(alert), wording.one_line(wording.tenant_name(alert))
    if not in_full:
        return summary
    return summary._replace(headline=summary.headline.replace(in_full, wording.one_line(str(alert.tenant)), 1))
