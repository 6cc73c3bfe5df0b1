"""JoiN's messages, by who exchanges them. docs/raap-protocol.md shows them in sequence."""
