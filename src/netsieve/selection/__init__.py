"""Feature selection. Searches see only masks and scores; other methods see one fold's training rows."""
