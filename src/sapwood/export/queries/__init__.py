"""pySigma's backends, mended where their queries do not parse or select other rows."""
