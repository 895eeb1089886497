"""The gate: from two refs to a verdict. `compare.py` has the whole path."""
