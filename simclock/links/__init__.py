"""The link model: max-min sharing of links among flows."""
