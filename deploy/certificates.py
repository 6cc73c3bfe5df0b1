"""Makes the certificates of a run. Only the launcher imports this, so other machines need no `cryptography`."""

from __future__ import annotations

import secrets
from datetime import datetime

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, Encoding, PrivateFormat

from gridloom.deploy.tls import Credentials


def make_credentials() -> Credentials:
    """A new key and its self-signed certificate, which is valid at any date, as a machine's clock may be wrong."""
    key, password = Ed25519PrivateKey.generate(), secrets.token_hex(32)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "gridloom")])
    validity = datetime(1950, 1, 1), datetime(9999, 12, 31)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *validity)
    key_pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(password.encode()))
    return Credentials(certificate.sign(key, None).public_bytes(Encoding.PEM).decode(), key_pem.decode(), password)
