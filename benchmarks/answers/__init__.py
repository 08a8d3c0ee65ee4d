"""A real model's right answers, through each contestant and from the evidence alone."""
