"""The typed table, its columns and cells, and lookup by column name."""
