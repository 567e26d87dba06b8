"""`output=`: a pydantic type or a JSON Schema, as a schema to send and a check of what comes back."""

from functools import lru_cache
from typing import Any, Protocol

from evidence import schemas
from orchestrator.engine.errors import WorkflowError
from orchestrator.engine.values import stored_form, to_json


class Contract(Protocol):
    schema: dict[str, Any]
    needs_run: bool  # the schema may say less than the type, which only the run has

    def problem(self, value: Any) -> str | None: ...

    def build(self, value: Any) -> Any:
        """What the workflow gets."""


class _Schema:
    needs_run = False

    def __init__(self, schema: dict[str, Any]) -> None:
        try:
            self.schema = stored_form(schema)
            schemas.check_schema(self.schema)
        except (TypeError, ValueError, RecursionError) as error:
            raise WorkflowError(f"output is not a valid JSON Schema: {error}.") from None

    def problem(self, value: Any) -> str | None:
        return schemas.problem_with(self.schema, value)

    def build(self, value: Any) -> Any:
        return value


class _Type:
    needs_run = True

    def __init__(self, kind: Any) -> None:
        import pydantic

        try:
            self._adapter: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(kind)
            self.schema = self._adapter.json_schema()
        except (pydantic.PydanticUserError, NameError, TypeError) as error:
            reason = str(error).splitlines()[0]
            raise WorkflowError(f"output must be a pydantic type or a JSON Schema, not {kind!r}. {reason}") from None

    def problem(self, value: Any) -> str | None:
        from pydantic import ValidationError

        try:
            self.build(value)
        except ValidationError as error:
            return schemas.list_problems([(".".join(map(str, ("$", *e["loc"]))), e["msg"]) for e in error.errors()])
        except Exception as error:
            return f"a validator raised {type(error).__name__}: {error}"
        return None

    def build(self, value: Any) -> Any:
        # By name too, since that is how a fallback is stored.
        return self._adapter.validate_json(to_json(value), by_alias=True, by_name=True)


@lru_cache(256)
def _of_type(kind: Any, spelling: str) -> _Type:
    """`int | str` equals `str | int`, but their schemas differ, and a schema is part of a call's identity."""
    return _Type(kind)


def contract_for(output: Any) -> Contract:
    if isinstance(output, dict):
        return _Schema(output)
    if isinstance(output, str | list | set):
        raise WorkflowError(f"output must be a type, such as list[Model], or a JSON Schema, not {output!r}.")
    try:
        return _of_type(output, repr(output))
    except TypeError:  # Annotated with something that has no hash
        return _Type(output)
