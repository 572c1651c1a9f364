"""Plain data. Each class has the keys of its JSON as attributes."""
