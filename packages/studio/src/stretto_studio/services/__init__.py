"""What the studio can do, for the command line, the API and Python alike."""
