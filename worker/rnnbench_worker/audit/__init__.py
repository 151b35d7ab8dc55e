"""What `rnnbench audit` runs inside a user's script. Start reading at `boot`, then `watch`."""
