"""The features by which an option is scored, in a module for each kind of option.

A feature crosses two binned variables, and has a weight for each cell of that grid. So it can learn any shape in
either, and how the two interact. Each module lists its features by name, with what they tell the model.
"""
