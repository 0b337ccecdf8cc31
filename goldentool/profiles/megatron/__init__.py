"""Megatron-LM. It is code and not TOML, since it reads model configs and recipes."""
