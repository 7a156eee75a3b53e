from django.views.defaults import bad_request, server_error
from django.views.defaults import page_not_found as not_found
from django.views.defaults import permission_denied as forbidden

__all__ = ["bad_request", "forbidden", "not_found", "server_error"]
