"""The reproduction of the four papers: a module for each."""
