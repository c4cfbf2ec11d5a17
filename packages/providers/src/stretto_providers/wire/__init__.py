"""Each API's requests, replies and streams as pure functions of data. Nothing here does I/O."""
