"""The server's HTTP side: the scheduler RPC, the file upload handler, accounts and the status page."""
