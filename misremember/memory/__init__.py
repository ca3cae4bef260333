"""Memories: what is written, what is recalled, and how it is shown to the agent."""
