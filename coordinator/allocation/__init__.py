"""Prices and allocators: the rules that choose workers for tasks. They do no I/O."""
