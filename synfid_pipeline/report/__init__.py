"""The summary for people: the HTML report, terminal tables, CSV and Markdown."""
