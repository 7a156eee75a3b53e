"""Django's settings, from the environment. docs/configuration.md describes each variable."""

import sys
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import django_stubs_ext

from governance import config, logs
from governance.database.sessions import Session

django_stubs_ext.monkeypatch()

# A wheel carries templates/ and static/ inside the package; a clone has them beside it.
_PACKAGE = Path(__file__).resolve().parent
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

DATA_DIR = config.data_dir()
SECRET_KEY = config.secret_key()
PUBLIC_URL = config.public_url()
BROKER_URL = config.broker_url()  # None is PGMQ, in the ledger's own database.
KEEP_DETAIL_DAYS = config.whole_number("SPENDBRAKE_KEEP_DETAIL_DAYS", 3, 10_000)  # None never prunes.
DEMO = config.flag("SPENDBRAKE_DEMO")
GRACE_S = config.grace_s()
TRUSTED_PROXIES = config.trusted_proxies()

DEBUG = False
TIME_ZONE = "UTC"
USE_I18N = False
LOGGING = logs.configuration(
    level=config.choice("SPENDBRAKE_LOG_LEVEL", ("debug", "info", "warning", "error"), "info").upper(),
    as_json=not sys.stderr.isatty(),
)

DATABASE_URL = config.database_url()
_given = config.database_parameters(DATABASE_URL)
DATABASES = {
    "default": {
        "ENGINE": "governance.database",
        "NAME": _given.pop("dbname"),
        "USER": _given.pop("user", ""),
        "PASSWORD": _given.pop("password", ""),
        "HOST": _given.pop("host", ""),
        "PORT": _given.pop("port", ""),
        "OPTIONS": {
            "application_name": "spendbrake",
            "connect_timeout": 2,
            "keepalives_idle": 5,
            "keepalives_interval": 2,
            "keepalives_count": 3,
            "tcp_user_timeout": 10_000,
            **_given,
            "pool": {
                "connection_class": Session,
                "min_size": 1,
                "max_size": 12,
                "timeout": 2,
                "reconnect_timeout": 1,  # The next request then tries afresh, instead of waiting out a long back-off.
                "max_idle": 60,
            },
        },
    }
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

MAILERS = config.mailers()
SILENCED_SYSTEM_CHECKS = ["mail.W001"]  # A mail server is optional.
DEFAULT_FROM_EMAIL = config.email_from()

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.staticfiles",
    "django.forms",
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
    "governance.manifest",
    "governance.launcher",
    "governance.demo",
]
MIDDLEWARE = [
    "governance.middleware.durable_answers",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "axes.middleware.AxesMiddleware",
    "governance.console.middleware.ConsoleMiddleware",
]
ROOT_URLCONF = "governance.urls"
APPEND_SLASH = False
DATA_UPLOAD_MAX_MEMORY_SIZE = 16 * 2**20
DATA_UPLOAD_MAX_NUMBER_FIELDS = 5000

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "governance.console.context.console",
            ]
        },
    }
]
FORM_RENDERER = "django.forms.renderers.TemplatesSetting"
STATIC_URL = "/static/"
STATICFILES_DIRS = [_ASSETS / "static"]
WHITENOISE_USE_FINDERS = True  # Files are served from where they lie, so there is no collectstatic step.

AUTH_USER_MODEL = "tenants.Person"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
]
SINGLE_SIGN_ON = config.single_sign_on()
PASSWORDS_ALLOWED = config.passwords_allowed()
LOGIN_URL = "/sign-in"
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_USERNAME_FORM_FIELD = "username"  # What `authenticate` is given; the default would be the model's "email".
AXES_LOCKOUT_CALLABLE = "governance.console.accounts.views.locked_out"
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=10)
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False

# Cookies are shared between the ports of a host, so Django's own names would clash with other apps.
SESSION_COOKIE_NAME = "spendbrake_session"
CSRF_COOKIE_NAME = "spendbrake_csrf"
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
CSRF_FAILURE_VIEW = "governance.console.errors.csrf_failure"
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
ALLOWED_HOSTS = config.allowed_hosts()

if PUBLIC_URL.startswith("https:"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_HOST = urlsplit(PUBLIC_URL).netloc
    # Probes and agents may reach a node directly, and would not follow a redirect with their key.
    SECURE_REDIRECT_EXEMPT = [r"^healthz$", r"^metrics$", r"^[^/]+/v1(/|$)"]
    SECURE_HSTS_SECONDS = 365 * 86_400
    # HSTS for subdomains and for browsers' preload lists is the domain owner's decision, not ours.
    SILENCED_SYSTEM_CHECKS += ["security.W005", "security.W021"]

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["governance.api.access.BearerAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["governance.api.access.HasRole"],
    "DEFAULT_PARSER_CLASSES": ["governance.api.json_codec.Parser"],
    "DEFAULT_RENDERER_CLASSES": ["governance.api.json_codec.Renderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "governance.api.json_codec.Negotiation",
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
