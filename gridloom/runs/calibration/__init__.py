"""`gridloom calibrate`: measures a fleet's machines and network, and fits the model's network to them."""
