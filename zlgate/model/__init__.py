"""The values that every other layer passes around. Imports nothing else of zlgate."""
