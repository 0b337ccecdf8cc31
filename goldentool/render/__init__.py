"""A report as text, Markdown, JSON, JUnit or HTML."""
