"""What is stored, and the steps of the job over it."""
