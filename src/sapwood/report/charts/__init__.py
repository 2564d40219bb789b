"""What the picture of a rule shows. A sample lays it out, and the whole population is counted."""
