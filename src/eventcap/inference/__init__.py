"""From features or raw video to events."""
