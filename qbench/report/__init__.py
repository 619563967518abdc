"""One document model, rendered as Markdown, LaTeX and HTML."""
