"""Back ends that are programs. Each module is a ProgramBackend."""
