"""Keeping the passwords in URLs and connection strings out of messages and files."""

import re
from urllib.parse import unquote

_IN_QUERY = re.compile(r"(?<=[?&])\w*password=([^&]*)&?", re.IGNORECASE)
#: As in `password='a b' user=me`. A value with unquoted spaces runs up to the next keyword.
_AS_KEYWORD = re.compile(
    r"(?<![^\s;])\w*(?:password|pwd)\s*=\s*('(?:\\.|[^'\\])*'|.*?)(?:[\s;]+(?=\w+\s*=)|\s*$)",
    re.IGNORECASE | re.DOTALL,
)
_AFTER_USER = re.compile(r"^((?:[\w+.:-]+:/+)?[^:/\\?=\s]*):(?![/\\]{2}|\\)(.*)(?=@)", re.DOTALL)


def without_password(address: str) -> str:
    cut = _AFTER_USER.sub(r"\1", _without_settings(address))
    return address if cut == address else cut.rstrip("?& ")


def scrubbed(message: str, address: str) -> str:
    """A driver's message without any piece of the address's password.

    libpq quotes what it cannot parse, and takes the rest of a password with @ for the host.
    """
    after_user = [password for _, password in _AFTER_USER.findall(_without_settings(address))]
    for secret in [*after_user, *_IN_QUERY.findall(address), *_AS_KEYWORD.findall(address)]:
        for piece in filter(None, [secret, unquote(secret), *re.split(r"[@/:?'\s]", secret)]):
            message = re.sub(rf"(?<![^\W_]){re.escape(piece)}(?![^\W_])", "***", message)
    return message


def _without_settings(address: str) -> str:
    return _AS_KEYWORD.sub("", _IN_QUERY.sub("", address))
