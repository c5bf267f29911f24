"""Model-labelled boundary maps from the masks of SAM 2.1 (Ravi et al., 2024; Apache-2.0)."""
