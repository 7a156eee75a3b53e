"""What drf-spectacular cannot see for itself."""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension, OpenApiSerializerFieldExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import ResolvedComponent
from drf_spectacular.utils import Direction

from governance.api import fields, problems
from tenants.errors import STATUS_BY_CODE

PROBLEM = {
    "type": "object",
    "required": ["status", "code", "detail"],
    "properties": {
        "status": {"type": "integer"},
        "code": {"enum": list(STATUS_BY_CODE)},
        "detail": {"type": "string", "description": "What went wrong, and what to do about it."},
        "message": {"type": "string", "description": "For a refusal: a sentence fit for an end user."},
        "limit": {"type": ["string", "number"]},
        "used": {"type": ["string", "number"]},
        "requested": {"type": ["string", "number"]},
        "resets_at": {"type": "string", "format": "date-time"},
        "budget": {"description": "With a 402, the budget's `id`, `per` and `period`. With `budget_held`, its code."},
        "stop_reason": {"type": ["string", "null"]},
        "errors": {"type": "object", "additionalProperties": {"type": "string"}},
    },
}


class Schema(AutoSchema):
    def get_operation(self, *args: Any, **kwargs: Any) -> dict[str, Any] | None:
        operation = super().get_operation(*args, **kwargs)
        if operation:
            problem = ResolvedComponent("Problem", ResolvedComponent.SCHEMA, PROBLEM, "Problem")  # type: ignore[no-untyped-call]
            self.registry.register_on_missing(problem)
            content = {problems.CONTENT_TYPE: {"schema": problem.ref}}
            for status, text in (("4XX", "Refused. `code` says why."), ("503", "Unavailable: make no call.")):
                operation["responses"].setdefault(status, {"description": text, "content": content})
        return operation

    def _map_serializer_field(self, field: Any, direction: Direction, bypass_extensions: bool = False) -> Any:
        schema = super()._map_serializer_field(field, direction, bypass_extensions)  # type: ignore[no-untyped-call]
        # "Anything or null" comes out as a oneOf, which null would match twice.
        if schema and {} in schema.get("oneOf", ()):
            del schema["oneOf"]
        return schema

    def _map_basic_serializer(self, serializer: Any, direction: Direction) -> Any:
        schema = super()._map_basic_serializer(serializer, direction)  # type: ignore[no-untyped-call]
        return {**schema, "additionalProperties": False} if direction == "request" else schema


class MoneySchema(OpenApiSerializerFieldExtension):  # type: ignore[no-untyped-call]
    target_class = fields.Money
    match_subclasses = True

    def map_serializer_field(self, auto_schema: AutoSchema, direction: Direction) -> dict[str, Any]:
        return fields.money_in(signed=self.target.least < 0) if direction == "request" else dict(fields.MONEY_OUT)


class BearerSchema(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = "governance.api.access.BearerAuthentication"
    name = "bearer"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer", "description": "An admin key, a service key or a run credential."}
