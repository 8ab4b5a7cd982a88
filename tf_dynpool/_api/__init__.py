"""The public functions, and the code that parses their arguments."""
