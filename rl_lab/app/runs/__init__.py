"""One run: its config checked, its objects built, trained, and loaded again."""
