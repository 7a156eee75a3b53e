from typing import Any

from django.db import models

# The ledger's references carry no database constraint, since checking one costs a row lock for each hold.
# Only an alert can outlive what it points to: its run, once that has been pruned.
UNCHECKED: dict[str, Any] = {"on_delete": models.DO_NOTHING, "db_constraint": False, "db_index": False}
