"""BOINC's code signatures. Its client takes only RSA keys of up to 1,024 bits, over a file's MD5 in hex."""

from __future__ import annotations

import textwrap

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa, utils

BITS = 1024
_BYTES = BITS // 8


def new_key() -> bytes:
    key = rsa.generate_private_key(65537, BITS)
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


class Signer:
    def __init__(self, pem: bytes) -> None:
        """Raises `ValueError` unless this is a key as `new_key` makes them."""
        try:
            key = serialization.load_pem_private_key(pem, None)
        except (TypeError, UnsupportedAlgorithm) as error:
            raise ValueError(error) from None
        if not isinstance(key, rsa.RSAPrivateKey) or key.key_size != BITS:
            raise ValueError("another kind of key")
        self._key = key
        public = key.public_key().public_numbers()
        self.public_key = f"\n{BITS}" + _block(public.n.to_bytes(_BYTES) + public.e.to_bytes(_BYTES))

    def sign(self, md5: str) -> str:
        return _block(self._key.sign(md5.encode(), padding.PKCS1v15(), utils.NoDigestInfo()))


def same_key(one: str, other: str) -> bool:
    return one.split() == other.split()


def is_signed(md5: str, signature: str, public_key: str) -> bool:
    try:
        numbers = _bytes_of(public_key.strip().removeprefix(str(BITS)))
        key = rsa.RSAPublicNumbers(int.from_bytes(numbers[_BYTES:]), int.from_bytes(numbers[:_BYTES])).public_key()
        signed = key.recover_data_from_signature(_bytes_of(signature), padding.PKCS1v15(), utils.NoDigestInfo())
    except (ValueError, InvalidSignature):
        return False
    return signed == md5.encode()


def _block(data: bytes) -> str:
    return "\n".join(["", *textwrap.wrap(data.hex(), 64), ".", ""])


def _bytes_of(block: str) -> bytes:
    return bytes.fromhex(block.strip().removesuffix("."))
