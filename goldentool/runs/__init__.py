"""Where fresh values come from: folders, archives, TensorBoard and logs."""
