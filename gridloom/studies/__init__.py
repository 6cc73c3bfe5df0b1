"""Studies, which are many runs in one resumable folder. The two kinds here are `sweep.py` and `game.py`."""
