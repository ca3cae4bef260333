"""Schedules trials, resumes them, and leaves a folder whole however a run ends."""
