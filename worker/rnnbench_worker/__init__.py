"""What measures inside a build: the server that runs cases, and the audit of a user's script."""
