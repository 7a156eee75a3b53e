from django.db import models


class Switch(models.Model):
    """A kill switch. The global one has an empty name."""

    class Scope(models.TextChoices):
        GLOBAL = "global"
        FEATURE = "feature"
        TENANT = "tenant"
        MODEL = "model"

    scope = models.CharField(max_length=8, choices=Scope, db_collation="C")
    name = models.CharField(max_length=200, blank=True, db_collation="C")
    engaged = models.BooleanField(default=False)
    reason = models.CharField(max_length=1000, blank=True, help_text="For your colleagues. Agents never see it.")
    message = models.CharField(max_length=500, blank=True, help_text="For end users.")
    changed_by = models.TextField()
    changed_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["scope", "name"], name="switch_once")]
        indexes = [models.Index(fields=["scope", "name"], name="switch_engaged", condition=models.Q(engaged=True))]
