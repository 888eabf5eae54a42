"""Summaries of results as text, HTML and Markdown. No lower package writes one."""
