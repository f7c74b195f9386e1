"""Watches the collectives that a program runs, inside graphs and outside them."""
