"""What an option is judged by.

A feature crosses two binned quantities, and has a weight for each cell of that grid. So it can learn any shape in
either, and how the two interact. Each module lists its features by name, with what they tell the model.
"""
