"""Packaging and deploying: the templates, and the code that fills and ships them."""
