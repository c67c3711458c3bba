"""What `tyndall estimate` measures: the time of a few blocks, and the room that their rows take."""
