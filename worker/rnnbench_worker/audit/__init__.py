"""What `rnnbench audit` runs inside a user's script. Start reading at `sitecustomize`, then `watch`."""
