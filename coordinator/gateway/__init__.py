"""The gateway: JoiN's entry server, which keeps the directory of groups and the ledger."""
