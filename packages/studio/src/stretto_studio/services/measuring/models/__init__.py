"""What the measuring services take and give."""
