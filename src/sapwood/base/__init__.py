"""What every part shares: errors, options, wording, threads and safe output."""
