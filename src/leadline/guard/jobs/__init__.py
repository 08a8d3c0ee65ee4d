"""Work that takes several exchanges."""
