"""Which methods work with a speaker that can only draw whole sentences, as a server does."""

from pragcli.core.errors import UserError
from pragcli.decoding.method import Method, target_and_distractors
from pragcli.decoding.methods import BUILT_IN, literal


def works_by_drawing(method: Method) -> bool:
    """Tell whether a method can do without the probabilities of each step.

    The literal caption is then one greedy reply. Where a method has its own function for its
    contexts, only the trials show whether it reads the target alone, so the decoder checks too.
    """
    if method.search != "sample":
        return method.function is literal.function
    contrasts = method.contexts is target_and_distractors or "blind" in (method.needs or "")
    return not contrasts


def needs_steps(method: Method) -> UserError:
    """Return the error for a method that a server can't run."""
    working = ", ".join(name for name, each in BUILT_IN.items() if works_by_drawing(each))
    return UserError(
        f"`method` {method.name} needs each step's probabilities, which a server does not give. "
        f"These work with a server: {working}, and a method of your own that takes `samples` and "
        "has `contexts=lambda trial: trial.candidates[:1]`."
    )
