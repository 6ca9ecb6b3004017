"""Files, folders, archives and compression: reading them within limits, and writing them whole."""
