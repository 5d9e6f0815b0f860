"""Find the causes, their releases and a fix. All runs go through `interfaces.py`, so a test can script them."""
