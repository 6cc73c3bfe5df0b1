"""BOINC's code signing. Its client accepts only RSA keys of up to 1,024 bits, which sign a file's MD5 in hex."""

from __future__ import annotations

import textwrap

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import padding, rsa, utils
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key

BITS = 1024
_BYTES = BITS // 8


def new_key() -> bytes:
    return rsa.generate_private_key(65537, BITS).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


class Signer:
    def __init__(self, pem: bytes) -> None:
        """Raises `ValueError` unless the key is of the kind that `new_key` makes."""
        try:
            key = load_pem_private_key(pem, None)
        except (TypeError, UnsupportedAlgorithm) as error:
            raise ValueError(error) from None
        if not isinstance(key, rsa.RSAPrivateKey) or key.key_size != BITS:
            raise ValueError("another kind of key")
        self._key = key
        public = key.public_key().public_numbers()
        self.public_key = f"\n{BITS}" + _to_hex_block(public.n.to_bytes(_BYTES) + public.e.to_bytes(_BYTES))

    def sign(self, md5: str) -> str:
        return _to_hex_block(self._key.sign(md5.encode(), padding.PKCS1v15(), utils.NoDigestInfo()))


def same_key(one: str, other: str) -> bool:
    return one.split() == other.split()


def is_signed(md5: str, signature: str, public_key: str) -> bool:
    try:
        numbers = _from_hex_block(public_key.strip().removeprefix(str(BITS)))
        key = rsa.RSAPublicNumbers(int.from_bytes(numbers[_BYTES:]), int.from_bytes(numbers[:_BYTES])).public_key()
        signed = key.recover_data_from_signature(_from_hex_block(signature), padding.PKCS1v15(), utils.NoDigestInfo())
    except (ValueError, InvalidSignature):
        return False
    return signed == md5.encode()


def _to_hex_block(data: bytes) -> str:
    return "\n".join(["", *textwrap.wrap(data.hex(), 64), ".", ""])


def _from_hex_block(block: str) -> bytes:
    return bytes.fromhex(block.strip().removesuffix("."))
