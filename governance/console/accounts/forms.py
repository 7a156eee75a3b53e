from django import forms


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


class SetUpForm(EmailForm):
    password = new_password("Password")


class ChoosePasswordForm(forms.Form):
    password = new_password("New password")


class ChangePasswordForm(forms.Form):
    current = current_password("Current password")
    password = new_password("New password")
