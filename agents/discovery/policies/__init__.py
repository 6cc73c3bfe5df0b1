"""The built-in policies, each a subclass of `Peer`. `settings/policy.py` gives them their names."""
