"""`gridloom ctl` and `gridloom.Control`: steering a live run, and recording that in its scenario."""
