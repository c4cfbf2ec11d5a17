"""Caps on tokens and dollars, reserved before each model call and settled after it."""
