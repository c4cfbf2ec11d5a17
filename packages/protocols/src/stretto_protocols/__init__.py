"""The shared vocabulary of Stretto and the step that every effect passes through."""
