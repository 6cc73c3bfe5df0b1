"""The first message of a class gets the full check. These are about the quick one, which later messages get."""

import pytest

from gridloom import Message
from gridloom.kernel.messaging.validator import MessageValidator

pytestmark = pytest.mark.quick


class Part(Message):
    items: tuple[int, ...]


class Unfrozen(Part, frozen=False):
    pass


class Whole(Message):
    parts: tuple[Part, ...]


class Larger(Whole):
    data: bytes = b""
    tags: frozenset[int] = frozenset()


class Block(Message):
    earlier: "Block | None" = None


def test_a_long_chain_of_messages_passes():
    validator, chain = MessageValidator(), None
    for _ in range(600):
        chain = Block(chain)
        assert validator.checked(chain) is chain


def test_a_chain_that_would_overflow_the_stack_is_refused():
    validator, chain = MessageValidator(), Block()
    validator.checked(chain)
    for _ in range(9_999):
        chain = Block(chain)
    assert validator.checked(chain) is chain
    for more in (1, 400_000):
        for _ in range(more):
            chain = Block(chain)
        with pytest.raises(ValueError, match="a Block is nested over 10,000 deep"):
            validator.checked(chain)


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (Larger([]), "Larger.parts holds a list"),
        (Larger((Part((1,)), Part([2]))), "Part.items holds a list"),
        (Larger((Unfrozen((1,)),)), "Larger.parts holds a Unfrozen"),
        (Larger((), bytearray()), "Larger.data holds a bytearray"),
        (Larger((), b"", set()), "Larger.tags holds a set"),
    ],
)
def test_a_mutable_value_is_found_at_any_depth_and_in_an_inherited_field(message, words):
    validator = MessageValidator()
    for valid in (Larger((Part((1,)),)), Larger((), b"x", frozenset({1}))):
        assert validator.checked(valid) is valid
    with pytest.raises(TypeError, match=words):
        validator.checked(message)
