"""The object that both protocols put under `error`, with our code and figures."""

from governance.gateway.document import Object
from tenants.errors import Problem

ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
}


def error_object(problem: Problem) -> Object:
    numbers = dict(problem.extra)
    kind = ERROR_TYPES.get(problem.status, "api_error" if problem.status >= 500 else "invalid_request_error")
    error: Object = {"type": kind, "message": problem.detail, "code": problem.code}
    error["param"] = numbers.pop("param", None)
    if numbers:
        error["spendbrake"] = numbers
    return error
