"""`fanfold mcp`: Fanfold as tools for another agent."""
