"""Django's settings, from the environment. docs/configuration.md describes each variable."""

from pathlib import Path

import django_stubs_ext
import environ

django_stubs_ext.monkeypatch()
env = environ.Env()

ROOT = Path(__file__).resolve().parent.parent

SECRET_KEY = env.str("SPENDBRAKE_SECRET_KEY")
PUBLIC_URL = env.str("SPENDBRAKE_PUBLIC_URL", "http://127.0.0.1:8000").rstrip("/")
DEBUG = False
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "testserver"]
DATABASES = {"default": env.db("DATABASE_URL")}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.staticfiles",
    "axes",
    "django_filters",
    "django_htmx",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "tenants",
    "flags",
    "governance.pricing",
    "governance.ledger",
    "governance.supervisor",
    "governance.alerts",
    "governance.api",
    "governance.console",
    "governance.launcher",
    "governance.demo",
]
AUTH_USER_MODEL = "tenants.Person"
ROOT_URLCONF = "governance.urls"
STATIC_URL = "/static/"
STATICFILES_DIRS = [ROOT / "static"]

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["governance.api.access.BearerAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["governance.api.access.HasRole"],
    "DEFAULT_PARSER_CLASSES": ["governance.api.wire.Parser"],
    "DEFAULT_RENDERER_CLASSES": ["governance.api.wire.Renderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "governance.api.wire.Negotiation",
    "DEFAULT_FILTER_BACKENDS": ["governance.api.listing.Filters"],
    "DEFAULT_PAGINATION_CLASS": "governance.api.listing.NewestFirst",
    "DEFAULT_SCHEMA_CLASS": "governance.api.schema.Schema",
    "DEFAULT_METADATA_CLASS": None,
    "EXCEPTION_HANDLER": "governance.api.problems.handle",
    "UNAUTHENTICATED_USER": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Spendbrake",
    "DESCRIPTION": "Reserve a call's worst-case cost before making it, and settle afterwards.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "COMPONENT_SPLIT_REQUEST": True,
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_AUTHENTICATION": [],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None},
    "POSTPROCESSING_HOOKS": [],
}
