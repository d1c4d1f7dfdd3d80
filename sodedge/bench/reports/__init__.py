"""Showing results: one set of tables, in the terminal, Markdown and HTML, and a CSV file."""
