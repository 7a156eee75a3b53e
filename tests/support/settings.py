"""The real settings, cut off from any installation that the developer's environment names."""

import os

from tests.support import postgres

postgres.leave_real_installation()
os.environ.update(SPENDBRAKE_SECRET_KEY=postgres.SECRET_KEY, DATABASE_URL="postgresql:///no_fixture?host=/nonexistent")

from governance.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # Or each test client would list every static file first.
