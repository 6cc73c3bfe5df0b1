# Compiled with mypyc.
"""An agent's `store`."""

from __future__ import annotations

from collections.abc import Iterator, MutableMapping
from typing import Any, Protocol

from gridloom.kernel.messaging.validator import is_plain
from gridloom.kernel.tasks.activity import Incarnation
from gridloom.protocol.codec import check_nesting, check_storable


class StoreBackend(Protocol):
    """Where a runtime keeps stores outside its own memory."""

    def load(self, address: str) -> dict[str, Any]: ...

    def save(self, address: str, key: str, value: object) -> None: ...

    def delete(self, address: str, key: str) -> None: ...


class Store(MutableMapping[str, Any]):
    """One incarnation's view of the store. After its crash, its writes are ignored."""

    def __init__(self, owner: Incarnation, values: dict[str, Any], backend: StoreBackend | None) -> None:
        self._owner = owner
        self._values = values
        self._backend = backend

    def __getitem__(self, key: Any) -> Any:
        return self._values[key]

    def __contains__(self, key: Any) -> bool:
        return key in self._values

    def get(self, key: Any, default: Any = None) -> Any:
        return self._values.get(key, default)

    def __setitem__(self, key: Any, value: Any) -> None:
        if not isinstance(key, str):
            raise TypeError(f"the keys of store are strings, not {key!r}")
        if not is_plain(value):
            check_nesting(value)
            check_storable(value)
        if not self._owner.dead:
            if self._backend is not None:
                self._backend.save(self._owner.address, key, value)
            self._values[key] = value

    def __delitem__(self, key: Any) -> None:
        if not self._owner.dead:
            del self._values[key]
            if self._backend is not None:
                self._backend.delete(self._owner.address, key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"Store({self._values!r})"
