"""A cap that can't be enforced on a model is refused."""

from msgspec.structs import replace

from evidence.documents import Caps
from evidence.errors import Refused
from evidence.work import PROGRAMS, Model
from workers.agents.prices import cost_of

_LEAST_OUTPUT, _MOST_OUTPUT = 1024, 8192
_REPORTS_COST = ("pi", "claude-code")


def held_to(caps: Caps, model: Model, name: str) -> Model:
    """The model, with a limit on its output if the caps need one."""
    if model.api in PROGRAMS and caps.hard:
        soft = "--soft-max-cost or --soft-max-tokens, which start no call once reported spend reaches them"
        problem = f"The {model.api} back end of {name} can't be held to a hard cap."
        raise Refused("unenforceable-cap", f"{problem} Use {'--max-agents' if model.api == 'command' else soft}.")
    if model.api == "command" and (caps.soft_max_cost or caps.soft_max_tokens):
        raise Refused("unenforceable-cap", f"The command back end of {name} reports no usage. Use --max-agents.")
    needs_price = caps.max_cost or (caps.soft_max_cost and model.api not in _REPORTS_COST)
    output_price = cost_of(model, 0, 1000) if needs_price else 0.0
    if output_price is None:
        raise Refused(
            "unenforceable-cap",
            f"The model {name} has no known price, so its cost can't be capped. Give it one under [models] in "
            "fanfold.toml, as price = { input = 0.15, output = 0.60 } in USD per million tokens; or cap tokens.",
        )
    if not caps.hard or model.max_output_tokens or model.api == "echo":
        return model
    # No more than a twentieth of the cap, since a run ends with one request's reservation unspent.
    affordable = [caps.max_tokens, caps.max_cost and output_price and 1000 * caps.max_cost / output_price]
    most = min((tokens / 20 for tokens in affordable if tokens), default=_MOST_OUTPUT)
    return replace(model, max_output_tokens=max(int(min(max(most, _LEAST_OUTPUT), 2 * most, _MOST_OUTPUT)), 1))
