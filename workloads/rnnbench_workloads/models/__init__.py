"""A recurrent layer, a table, an optimiser and a loss, each with its options and answers."""
