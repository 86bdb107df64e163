"""What Go, JavaScript and Rust share: their tests run as commands that write reports."""
