"""What tokens cost: the price in the settings, or the one that genai-prices ships."""

from evidence.work import Model

_MOST_TOKENS = 10**12


def is_count(tokens: object) -> bool:
    """Of tokens, as a server or a program reports it."""
    return type(tokens) is int and 0 <= tokens < _MOST_TOKENS


def cost_of(model: Model, input_tokens: int, output_tokens: int) -> float | None:
    if model.price:
        return model.price.of(input_tokens, output_tokens)
    if model.api == "echo":
        return 0.0
    from genai_prices import Usage, calc_price

    usage = Usage(input_tokens=input_tokens, output_tokens=output_tokens)
    provider = "openai" if model.api.startswith("openai") else model.api
    try:
        if model.base_url:  # another server may charge anything for a model of a known name
            return float(calc_price(usage, model.name, provider_api_url=model.base_url).total_price)
        return float(calc_price(usage, model.name, provider_id=provider).total_price)
    except LookupError:
        return None
