"""Serializer parts: unknown fields are errors, money is exact, and an instance can be built once and reused."""

import functools
import operator
from collections.abc import Callable, Mapping
from decimal import Decimal, InvalidOperation
from typing import Any

from django.db import models
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.fields import empty

from tenants import fields as model_fields
from tenants.models import MAX_ALLOWED_MODELS
from tenants.money import MAX_USD, ZERO, plain, rounded

MONEY_OUT = {"type": "string", "pattern": r"^-?[0-9]+\.[0-9]+$", "examples": ["0.012"]}


def money_in(*, signed: bool) -> dict[str, Any]:
    text = {"type": "string", "pattern": rf"^{'-?' * signed}[0-9]{{1,9}}(\.[0-9]{{1,12}})?$"}
    number = {"type": "number", "minimum": -int(MAX_USD) * signed, "maximum": int(MAX_USD)}
    return {"oneOf": [text, number], "examples": ["0.50"]}


class Money(serializers.Field[Decimal, Any, str, Any]):
    """Dollars, as a string or a number. Digits past the twelfth place, such as a float's noise, are rounded."""

    least = ZERO

    def __init__(self, **options: Any) -> None:
        for unused in ("max_digits", "decimal_places", "min_value", "max_value", "validators", "model_field"):
            options.pop(unused, None)
        super().__init__(**options)

    def to_internal_value(self, data: Any) -> Decimal:
        try:
            amount = Decimal(data) if type(data) in (str, int, Decimal) else None
        except InvalidOperation, ValueError:
            amount = None
        if amount is None or not amount.is_finite():
            raise serializers.ValidationError('Must be an amount in dollars, such as "0.25".')
        if not self.least <= amount <= MAX_USD:
            raise serializers.ValidationError(f"Must be from {self.least} to {MAX_USD}.")
        return rounded(amount) if amount >= 0 else -rounded(-amount)

    def to_representation(self, value: Decimal) -> str:
        return plain(Decimal(value))


class SignedMoney(Money):
    least = -MAX_USD


class Number(serializers.FloatField):
    def to_internal_value(self, data: Any) -> float:
        number = super().to_internal_value(data)
        if number != number or isinstance(data, bool):
            self.fail("invalid")
        return number


class Flag(serializers.BooleanField):
    """A column that is true or null, shown as true or false."""


@extend_schema_field({"type": "string", "format": "date-time"})
class Time(serializers.ReadOnlyField):
    """Left for the renderer, which writes RFC 3339."""


@extend_schema_field({"type": ["string", "null"], "format": "date-time"})
class TimeOrNever(Time):
    pass


@extend_schema_field({})
class AnyJson(serializers.Field[Any, Any, Any, Any]):
    def to_internal_value(self, data: Any) -> Any:
        return data

    def to_representation(self, value: Any) -> Any:
        return value


@extend_schema_field({"type": "object", "additionalProperties": True})
class JsonObject(AnyJson):
    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, dict):
            raise serializers.ValidationError("Must be a JSON object.")
        return data


@extend_schema_field({"type": "number", "minimum": 0, "maximum": 100})
class Percent(AnyJson):
    """The service checks it, to the digit."""

    def to_representation(self, value: Decimal) -> float:
        return float(value)


@extend_schema_field({"type": "string"})
class AnyText(serializers.Field[str, Any, str, Any]):
    """Text that must not fail its request: what cannot be stored is replaced, and the rest is cut short."""

    def to_internal_value(self, data: Any) -> str:
        return model_fields.storable(str(data)[:200])


class Name(serializers.CharField):
    def run_validation(self, data: Any = empty) -> Any:
        """DRF's validators look at each character in Python. Printable text has nothing that they would refuse."""
        is_plain = type(data) is str and data.isprintable() and 0 < len(data) <= (self.max_length or 0)
        return data if is_plain and data == data.strip() else super().run_validation(data)


def name(**options: Any) -> serializers.CharField:
    return Name(**{"max_length": 200, "required": False, "allow_null": True, **options})


def model_names(help_text: str) -> serializers.ListField:
    options: dict[str, Any] = {"required": False, "allow_null": True, "help_text": help_text}
    return serializers.ListField(child=serializers.CharField(max_length=200), max_length=MAX_ALLOWED_MODELS, **options)


def row_id(**options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=1, max_value=2**53, required=False, **options)


def note(**options: Any) -> serializers.CharField:
    return serializers.CharField(max_length=1000, required=False, allow_blank=True, **options)


class Strict(serializers.Serializer[Any]):
    """Looks only at the fields that were sent, which also makes it several times faster than DRF's own loop."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        hooks = [name for name in dir(cls) if name.startswith("validate_") and not hasattr(Strict, name)]
        if hooks or getattr(getattr(cls, "Meta", None), "validators", None):
            raise TypeError(f"{cls.__name__} would never run {hooks or 'Meta.validators'}. Check that in `validate`.")

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        if not isinstance(data, Mapping):
            raise serializers.ValidationError({"non_field_errors": ["Must be a JSON object."]})
        values, fields = {}, self._accepted
        errors: dict[str, Any] = {}
        for key in data if self.partial else {**self._required, **data}:
            try:
                if key in fields:
                    values[key] = fields[key].run_validation(data.get(key, empty))
                else:
                    errors[key] = ["This field is read-only." if key in self.fields else "Unknown field."]
            except serializers.ValidationError as error:
                errors[key] = error.detail
        if errors:
            raise serializers.ValidationError(errors)
        return values

    def run_validation(self, data: Any = empty) -> Any:
        if data is None or data is empty:
            return self.validate_empty_values(data)[1]
        return self.validate(self.to_internal_value(data))

    def to_representation(self, instance: Any) -> dict[str, Any]:
        return {
            key: null if (value := read(instance)) is None else show(value) for key, read, show, null in self._shown
        }

    @functools.cached_property
    def _accepted(self) -> dict[str, serializers.Field[Any, Any, Any, Any]]:
        return {key: field for key, field in self.fields.items() if not field.read_only}

    @functools.cached_property
    def _required(self) -> dict[str, Any]:
        return {key: empty for key, field in self._accepted.items() if field.required}

    @functools.cached_property
    def _shown(self) -> list[tuple[str, Callable[[Any], Any], Callable[[Any], Any], bool | None]]:
        return [
            (key, _reader(str(field.source)), field.to_representation, False if isinstance(field, Flag) else None)
            for key, field in self.fields.items()
            if not field.write_only
        ]


def _reader(source: str) -> Callable[[Any], Any]:
    return (lambda instance: instance) if source == "*" else operator.attrgetter(source)


class StrictModel(Strict, serializers.ModelSerializer[Any]):
    """Takes its types from a model. The service that it feeds does the checking and the saving."""

    serializer_field_mapping = {
        **serializers.ModelSerializer.serializer_field_mapping,
        model_fields.MoneyField: Money,
        models.FloatField: Number,
    }

    def build_standard_field(self, field_name: str, model_field: Any) -> Any:
        field_class, options = super().build_standard_field(field_name, model_field)
        options.pop("validators", None)
        return field_class, options


@functools.cache
def shared(serializer: type[Strict], *, partial: bool = False) -> Strict:
    return serializer(partial=partial)


def read(serializer: type[Strict], data: Any, *, partial: bool = False) -> dict[str, Any]:
    values: dict[str, Any] = shared(serializer, partial=partial).run_validation([] if data is None else data)
    return values


def show(serializer: type[Strict], instance: Any) -> dict[str, Any]:
    return shared(serializer).to_representation(instance)


def read_changes(serializer: type[Strict], data: Any, **fixed: str) -> dict[str, Any]:
    """The body of a PATCH. It may repeat a `fixed` field, such as the slug, but not change it."""
    values = read(serializer, data, partial=True)
    for key, value in fixed.items():
        if values.pop(key, value) != value:
            raise serializers.ValidationError({key: "This cannot be changed."})
    return values
