"""The file's sections, each after those that it may name."""

from governance.manifest.sections.base import Section
from governance.manifest.sections.budgets import Budgets, Plans
from governance.manifest.sections.channels import Channels
from governance.manifest.sections.features import Features
from governance.manifest.sections.prices import Prices, ToolPrices
from governance.manifest.sections.providers import Providers
from governance.manifest.sections.tenants import Installation, Tenants

SECTIONS: tuple[Section, ...] = (
    *(Plans(), Tenants(), Installation(), Providers()),
    *(Prices(), ToolPrices(), Features(), Budgets(), Channels()),
)
