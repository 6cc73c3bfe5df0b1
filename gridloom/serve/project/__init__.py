"""What a project consists of: its project file, its application, its database and its server agent."""
