"""Fits the model of histories under differential privacy. docs/privacy.md states the guarantee.

    real source -> reading -> encodings -> Curator -> answers -> building -> Fitted -> draw -> raking -> table
                   |--------- secret ---------------| |------------------- public ---------------------------|

Only `cells.py`, `reading.py`, `encodings.py` with what it calls, `curator.py` and `noise.py` see real rows.
`fitting.py` chooses each query from the declarations and the answers so far.
All else is computed from the answers, and so costs no privacy.
"""
