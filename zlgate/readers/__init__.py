"""Result files of other harnesses, one module a format."""
