"""Makes docs/reference/ from the code. In the checkout, run `python -m docs.generate`."""
