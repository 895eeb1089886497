"""What zlgate knows of Triton. No other layer imports it."""
