"""From the text of rules to nodes.

`rule_files` reads the files, `parser` turns each expression into nodes, and `binding` fills in the rule's options and
the features and rules that it names. `book` takes every rule through these steps, in the order of their dependencies.
"""
