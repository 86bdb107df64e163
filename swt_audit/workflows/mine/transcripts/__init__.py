"""Makes tasks from what developers asked their agents."""
