"""The server's side of each dialect: reading requests and writing answers. `wire` has the client's side."""
