"""The part of a runtime that is the same on both clocks. `engine.py` is its entry point."""
