"""Reading, resizing, refining and compositing pictures."""
