"""report.html: what it says (`content`, `equation`), and the page that shows it (`page`)."""
