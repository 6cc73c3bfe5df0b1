"""The certificates of a run, and how a context is made from them."""

import os
import ssl
import stat
import tempfile
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from gridloom.deploy import tls
from gridloom.deploy.certificates import make_credentials

pytestmark = pytest.mark.quick


def test_a_certificate_is_valid_whatever_a_machines_clock_says():
    certificate = x509.load_pem_x509_certificate(make_credentials().certificate.encode())
    assert certificate.not_valid_before_utc.year < 1970
    assert certificate.not_valid_after_utc.year == 9999


def test_a_key_is_on_disk_only_encrypted_in_a_private_folder_while_it_is_loaded(monkeypatch):
    Path("temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", os.path.abspath("temp"))
    load, seen = ssl.SSLContext.load_cert_chain, []

    def watched(context, path, password):
        seen.append((stat.S_IMODE(path.parent.stat().st_mode), path.read_bytes()))
        load(context, path, password=password)

    monkeypatch.setattr(ssl.SSLContext, "load_cert_chain", watched)
    credentials = make_credentials()
    tls.make_context(credentials, server=True)
    [(mode, text)] = seen
    assert (mode, credentials.password.encode() in text, os.listdir("temp")) == (0o700, False, [])
    with pytest.raises(TypeError, match="private key is encrypted"):
        load_pem_private_key(text, None)
