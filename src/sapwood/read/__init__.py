"""From bytes and frames to raw columns. It knows nothing of rules or labels."""
