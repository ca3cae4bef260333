"""`hunt`: longer, random stories, for the bugs that a check is too short to meet."""
