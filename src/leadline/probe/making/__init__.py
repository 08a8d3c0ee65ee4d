"""`leadline suite make`: a suite from conversations that really happened.

`sources` and `clients` read the files, `moves` turns a reply into a case, and `suite` puts the
cases, their shared system text and tools, and the filler together.
"""
