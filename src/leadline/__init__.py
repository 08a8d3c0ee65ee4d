"""Leadline keeps requests to local models inside the context they can really use."""
