"""What `rnnbench audit` runs in a script. Start reading at `sitecustomize`, then `watch`."""
