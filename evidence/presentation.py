"""Values as text, the same on every surface."""

from typing import Any

import msgspec

from evidence.records import Spend


def result_text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.format(msgspec.json.encode(value)).decode()


def spend_text(spend: Spend) -> str:
    tokens = f"{spend.input_tokens:,} tokens in, {spend.output_tokens:,} out"
    if spend.cost is None and not spend.input_tokens + spend.output_tokens:
        return "tokens and cost unknown"
    if spend.cost is None:
        return f"{tokens}, cost unknown"
    cost = f"${spend.cost:,.2f}" if spend.cost >= 1 or not spend.cost else f"${spend.cost:.6f}".rstrip("0")
    if spend.unknown_cost_calls:
        return f"{tokens}, at least {cost} (unknown for {spend.unknown_cost_calls:,} calls)"
    return f"{tokens}, {cost}"


def duration_text(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
