import pytest

from tyndall.core.urls import without_secrets


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("ftp://me:p@ss/word@host/a.zarr", "ftp://***@host/a.zarr"),
        ("simplecache::HTTPS://token@host/a.zarr", "simplecache::HTTPS://***@host/a.zarr"),
        ('No answer from "https://host/a?signature=1&b=2".', 'No answer from "https://host/a?***".'),
    ],
)
def test_logins_and_queries_are_hidden(text, shown):
    assert without_secrets(text) == shown


@pytest.mark.parametrize(
    "url",
    ["sftp://me@host:22/a.zarr", "http://host:8000/a@2.zarr", "github://team:data@main/a.zarr", "zip://a::s3://b/c@d"],
)
def test_an_account_a_port_or_a_version_is_no_secret(url):
    assert without_secrets(url) == url
