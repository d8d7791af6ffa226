"""Speed, memory and calibration measurements. Each module prints Markdown."""
