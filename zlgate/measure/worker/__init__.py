"""The process that imports the suite. It must stay light: no pyarrow, no asv."""
