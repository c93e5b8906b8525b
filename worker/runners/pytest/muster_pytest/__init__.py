"""muster's pytest plugin. It runs in the users' own interpreter, with pytest 7.0 or later.

pytest is told only of `plugin`, as it parses every module of a plugin in a slow way of its own.
"""
