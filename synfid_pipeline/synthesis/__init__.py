"""synfid's own generator.

    real table -> schema -> rewrite -> encode -> fit -> draw -> decode -> calibrate
                            protects             codes only               bounded totals

docs/histories.md explains it.
"""
