# Names for user-space code.
