"""CI's rules, the guard and the diagnosis, as pure functions."""
