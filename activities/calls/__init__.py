"""A tool call from its permission check to its recorded result, whatever the tool."""
