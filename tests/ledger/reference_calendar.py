"""The reference's periods. They are worked out by walking the clock forward, where the real ones are calculated."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

DAY = timedelta(days=1)
NEVER = datetime.max.replace(tzinfo=UTC)


@dataclass
class Calendar:
    today: date
    zone: str = "UTC"
    day_lasts_until: datetime | None = None  # At least, where it would have ended with no change of zone.
    extra: Decimal = Decimal(0)
    billing_day: int = 1
    months_begun: int = 0
    month_lasts_through: date | None = None  # At least, after a change of billing day.

    @property
    def periods(self):
        return {"day": self.today, "week": self.today.isocalendar()[:2], "month": self.months_begun, "prepaid": 0}

    def local(self, moment):
        return moment.astimezone(ZoneInfo(self.zone)).date()

    def begins_a_month(self, day):
        too_short = (day + DAY).day == 1 and day.day < self.billing_day
        return (day.day == self.billing_day or too_short) and day > (self.month_lasts_through or date.min)

    def tick(self, now):
        while self.local(now) > self.today and (self.day_lasts_until is None or now >= self.day_lasts_until):
            self.today, self.extra, self.day_lasts_until = self.today + DAY, Decimal(0), None
            if self.begins_a_month(self.today):
                self.months_begun, self.month_lasts_through = self.months_begun + 1, None

    def last_of(self, period):
        is_next = {"day": lambda _: True, "week": lambda day: day.isoweekday() == 1, "month": self.begins_a_month}
        last = self.today
        while not is_next[period](last + DAY):
            last += DAY
        return last

    def end_of(self, period, now):
        if period == "prepaid":
            return NEVER
        last = self.last_of(period)
        end = max(now.replace(minute=0, second=0), datetime.combine(last, time(), UTC))
        while self.local(end) <= last or (self.day_lasts_until and end < self.day_lasts_until):
            end += timedelta(minutes=15)
        return end

    def move(self, zone, now):
        self.zone, self.day_lasts_until = zone, self.day_lasts_until or self.end_of("day", now)
        self.tick(now)

    def bill_on(self, day):
        if day != self.billing_day:
            self.month_lasts_through = max(self.month_lasts_through or self.last_of("month"), self.today)
            self.billing_day = day
