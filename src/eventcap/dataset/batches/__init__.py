"""Videos and captions as a network takes them."""
