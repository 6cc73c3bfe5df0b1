"""Makes docs/reference/ and the list of promises from the code. In the checkout, run `python -m docs.generate`."""
