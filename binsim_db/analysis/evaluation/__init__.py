"""Finds out which way of searching gives the right answers to queries whose answers are known.

`labels` reads those answers. `settings` lists the measures and weights to try, `outcomes` searches with each, and
`estimates` turns the outcomes into scores with intervals. `trials` joins these steps, and gives `results`.
"""
