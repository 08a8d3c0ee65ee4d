"""One module for each command. Each names it `command` and imports its job only when run."""
