"""What a golden, a rule, a finding and a report are. No I/O."""
