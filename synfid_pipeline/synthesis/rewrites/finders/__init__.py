"""The search for rewrites. These modules read the real rows, so nothing that draws or decodes may import them."""
