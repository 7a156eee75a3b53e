from datetime import timedelta


class Clock:
    """Replaces the database's clock, which is the only one that the product reads. `sql` runs a statement."""

    def __init__(self, sql):
        self._sql = sql
        self._ticking = False

    def now(self):
        return self._sql("SELECT spendbrake_now()")[0][0]

    def set(self, moment, *, ticking=False):
        """Time stands still at `moment`, or with `ticking` runs on from there."""
        assert moment.tzinfo, "Give the moment a time zone."
        self._ticking = ticking
        expression = f"timestamptz '{moment.isoformat()}'"
        if ticking:
            real = self._sql("SELECT clock_timestamp()")[0][0]
            expression = f"clock_timestamp() + interval '{(moment - real).total_seconds():f} seconds'"
        self._define(expression)

    def advance(self, seconds):
        self.set(self.now() + timedelta(seconds=seconds), ticking=self._ticking)

    def reset(self):
        self._ticking = False
        self._define("clock_timestamp()")

    def _define(self, expression):
        self._sql(
            f"CREATE OR REPLACE FUNCTION spendbrake_now() RETURNS timestamptz LANGUAGE sql AS $$SELECT {expression}$$"
        )
