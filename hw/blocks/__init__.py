"""The blocks that a chain is made of: one or a few for each kind of stage."""
