"""Views of a race, their overlays, and MP4 encoding."""
