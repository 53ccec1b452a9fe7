"""What a report says. Nothing here knows HTML or files; `report.py` puts it in order."""
