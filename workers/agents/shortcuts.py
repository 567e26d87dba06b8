"""Work that the libraries do again for each request, and that changes nothing in what is sent."""

from dataclasses import replace
from typing import Any

import msgspec
from pydantic_ai.models import Model, ModelRequestParameters

_LONG_LISTS = ("messages", "input", "tools")
_REMEMBERED_SCHEMAS = 256


def send_lists_as_they_are(resource: Any) -> None:
    """An SDK walks its arguments beside their type hints, which is most of a long conversation's CPU.

    pydantic-ai's are plain JSON already, and `extra_body` takes their place unwalked.
    """
    create = resource.create

    async def create_unwalked(*, extra_body: dict[str, Any] | None = None, **given: Any) -> Any:
        lists = {name: given[name] for name in _LONG_LISTS if isinstance(given.get(name), list)}
        return await create(**given | {name: [] for name in lists}, extra_body=lists | (extra_body or {}))

    resource.create = create_unwalked


def adapt_schemas_once(model: Model) -> None:
    """pydantic-ai copies and rewrites the schema of every tool, and the answer's, to suit the provider."""
    adapt = model.customize_request_parameters
    adapted: dict[bytes, ModelRequestParameters] = {}

    def adapt_once(model_request_parameters: ModelRequestParameters) -> ModelRequestParameters:
        given = model_request_parameters
        key = msgspec.json.encode((given.function_tools, given.output_object), enc_hook=repr)
        if key not in adapted:
            if len(adapted) == _REMEMBERED_SCHEMAS:
                adapted.clear()
            adapted[key] = adapt(given)
        return replace(given, function_tools=adapted[key].function_tools, output_object=adapted[key].output_object)

    model.customize_request_parameters = adapt_once  # type: ignore[method-assign]
