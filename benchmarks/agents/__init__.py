"""Real coding runs, replayed request by request: is what the true next move needed in view?"""
