"""Tables beside files: reading them into columns, and joining those to the samples."""
