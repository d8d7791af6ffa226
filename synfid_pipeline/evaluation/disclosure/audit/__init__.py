"""The audit: a generator is trained again, on data in which the attacker knows what to look for.

Half of the real people are its *members*. Made-up unusual people, the *canaries*, are added to them. Each canary has a
secret, such as the moment of a burst, and a draw of lots decides which secrets go in. An attack then tries to tell
those from the ones that were left out. Start at `auditing.audit`.
"""
