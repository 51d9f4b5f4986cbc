"""Training goes from `options` to a `plan`, and from that to a `task` for the one `loop`."""
