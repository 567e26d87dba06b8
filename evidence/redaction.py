"""Keeping keys out of evidence."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

_SECRET_NAME = re.compile(r"(API_?KEY|ACCESS_KEY|SECRET|SECRET_KEY|TOKEN|PASSWORD)$", re.IGNORECASE)
_SECRET_HEADER = re.compile(r"^[^:\n]*(?:auth|key|token|secret)[^:\n]*:(?:.* )?(\S+)\s*$", re.IGNORECASE | re.MULTILINE)
_PROVIDER_KEY_NAME = re.compile(r"(_API_KEY|^ANTHROPIC_AUTH_TOKEN|^FANFOLD_BROKER|^FANFOLD_DASHBOARD_TOKEN)$")


def _could_be_a_key(value: str) -> bool:
    """A stand-in such as "none" or "placeholder" is also an ordinary word, which answers must keep."""
    return len(value) >= (20 if value.isalpha() or value.isdigit() else 8)


def without_password(url: str) -> str:
    return re.sub(r"(?<=//).*@", "", url).partition("?")[0]


def environment_without_keys(variables: Mapping[str, str], key_variables: Iterable[str]) -> dict[str, str]:
    hidden = set(key_variables)
    return {name: text for name, text in variables.items() if not (name in hidden or _PROVIDER_KEY_NAME.search(name))}


class Redactor:
    def __init__(
        self, key_variables: Iterable[str] = (), broker: str | None = None, variables: Mapping[str, str] = os.environ
    ) -> None:
        named = set(key_variables)
        values = {text.strip() for name, text in variables.items() if name in named or _SECRET_NAME.search(name)}
        for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
            values.update(_SECRET_HEADER.findall(variables.get(name, "")))
        values.add(unquote(urlsplit(broker or "").password or ""))
        self._keys = sorted(filter(_could_be_a_key, values), key=len, reverse=True)

    def text(self, text: str) -> str:
        for key in self._keys:
            text = text.replace(key, "[redacted]")
        # JSON can carry half of a surrogate pair, which UTF-8 can't store.
        return text if text.isascii() else text.encode(errors="replace").decode()

    def value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list | tuple):
            return [self.value(member) for member in value]
        if isinstance(value, dict):
            return {self.value(name): self.value(member) for name, member in value.items()}
        return value

    def unfinished(self, text: str) -> int:
        """How many characters at the end of a stream may be the start of a key."""
        return max((n for key in self._keys for n in range(1, len(key)) if text.endswith(key[:n])), default=0)
