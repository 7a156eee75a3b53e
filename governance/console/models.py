from django.db import models


class SentForm(models.Model):
    """A form that has been acted on, and must not be again: see `once`."""

    digest = models.CharField(primary_key=True, max_length=64)
    at = models.DateTimeField(db_index=True)


class Dismissal(models.Model):
    """Advice that an admin has put away, for everyone."""

    name = models.CharField(primary_key=True, max_length=32)
