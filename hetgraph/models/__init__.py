"""Models. They see matrices, never a database."""
