"""One finder for each kind of personal data. Each yields `(start, end)` pairs in linear time."""
