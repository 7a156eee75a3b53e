from typing import Any

from django import forms
from django.conf import settings


def new_password(label: str) -> forms.CharField:
    widget = forms.PasswordInput(attrs={"autocomplete": "new-password"})
    return forms.CharField(
        label=label, strip=False, max_length=1000, widget=widget, help_text="At least 10 characters."
    )


def current_password(label: str) -> forms.CharField:
    widget = forms.PasswordInput(attrs={"autocomplete": "current-password"})
    return forms.CharField(label=label, strip=False, max_length=1000, widget=widget)


class EmailForm(forms.Form):
    email = forms.EmailField(
        max_length=254, widget=forms.EmailInput(attrs={"autocomplete": "username", "autofocus": True})
    )

    def clean_email(self) -> str:
        return str(self.cleaned_data["email"]).lower()


class SignInForm(EmailForm):
    password = current_password("Password")


class LinkForm(forms.Form):
    """What a one-time link asks for. Where passwords are off, the link alone signs its holder in."""

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        if settings.PASSWORDS_ALLOWED:
            self.fields["password"] = new_password("Password" if "email" in self.fields else "New password")


class SetUpForm(EmailForm, LinkForm):
    pass


class ChangePasswordForm(forms.Form):
    current = current_password("Current password")
    password = new_password("New password")
