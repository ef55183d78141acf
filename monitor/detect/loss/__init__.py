"""Finds stretches of pairs whose loss is higher than healthy history gives reason to expect.

pairs ─► scores ─► cycle ─► stretches ─► limits ─► episodes ─► breaches
                               └─ history ─┘
"""
