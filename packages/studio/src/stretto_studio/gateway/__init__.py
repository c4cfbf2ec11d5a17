"""The gateway as `stretto serve` puts it together."""
