"""What a stack really does (`examine`), and how much context its memory holds (`capacity`)."""
