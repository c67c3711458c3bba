"""Telling a URL from a path, and keeping a URL's secrets out of all that is shown or stored."""

import re

_URL = re.compile(r"\s*[a-z][a-z0-9+.:-]+://", re.IGNORECASE)

# A name alone before the @ is a token on the web. Elsewhere it is an account, or in github://, a repository.
_PASSWORD = r"(?<!github://)(?<=://)[^/\s:@]*:(?!:|\d+/)\S*@"
_WEB_TOKEN = r"(?:(?<=http://)|(?<=https://))[^/\s]*@"
_LOGIN = re.compile(f"{_PASSWORD}|{_WEB_TOKEN}", re.IGNORECASE)
_QUERY = re.compile(r"""(://[^\s?]*)\?[^\s"']+""")


def is_url(text: str) -> bool:
    """Whether the text starts with a protocol, such as `s3://`."""
    return _URL.match(text) is not None


def without_secrets(text: str) -> str:
    """The text, with stars for the login and for the query of each URL in it."""
    return _QUERY.sub(r"\1?***", _LOGIN.sub("***@", text))
