"""A history as a static site: it needs no server, no network, and scripts only to filter."""
