"""Finds the depth at which a model stops doing its job.

A suite (`cases`) and settings make a plan (`planning`). The `runner` asks each case at each depth
and stores every attempt (`records`). The rest needs no model: `prompts` rebuilds what was sent,
`grading` judges what came back, `summary` draws the conclusions, and `stored` loads it all.
"""
