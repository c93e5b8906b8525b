# Tells mypy where the package starts. It is not installed, so muster stays a namespace.
