"""Cargo packages, whose tests run with `cargo test`."""
