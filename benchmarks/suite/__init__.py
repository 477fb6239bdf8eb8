"""What features.py times: the features, their inputs and the states that they start from."""
