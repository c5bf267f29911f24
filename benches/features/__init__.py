"""One module for each feature.

Its `generate_cases(input_name)` yields the `Case`s for one of `inputs.NAMES`.
"""
