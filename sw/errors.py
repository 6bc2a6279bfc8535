"""The one exception that carries a user's mistake. Anything else is our bug."""


class UserError(Exception):
    """Something the user can put right: `message` gives the cause, `hint` the cure."""

    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\n hint: {self.hint}"
