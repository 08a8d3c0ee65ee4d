"""What tests share: real servers, and models small enough to build on the spot."""
