"""GitLab and GitHub behind one protocol."""
