from tests.support.ledger import admin

__all__ = ["admin"]
