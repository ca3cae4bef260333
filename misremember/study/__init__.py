"""From what a user asks for (a study file, or the pilot and its variables) to trials."""
