"""Define the settings' field types: each is a pydantic schema with a text codec for URLs and the command line.

The schemas are written for `pydantic_core`, which loads several times faster than pydantic's `TypeAdapter`.
"""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any

from pydantic_core import CoreSchema, PydanticCustomError, SchemaValidator, ValidationError, core_schema

from ids_core.config.methods import CustomMethod
from ids_core.exceptions import InputError
from ids_core.io import parse_number
from ids_core.utils import format_list

MAX_FEATURE_COUNT = 100_000
_MAX_LIST_LENGTH = 101


@dataclass(frozen=True, eq=False)
class FieldType:
    """A field type validates the values of a setting and converts them to and from text."""

    schema: CoreSchema
    """The schema converts a value to its stored form. Each of its error messages completes "<name> must be"."""
    decode: Callable[[str], Any] = str
    encode: Callable[[Any], str] = str
    summarize: Callable[[Any], str] | None = None
    """If set, this function replaces `encode` in table cells. Its result need not be decodable."""
    bounds: tuple[float, float] | None = None

    @cached_property
    def _validator(self) -> SchemaValidator:
        return SchemaValidator(self.schema)

    def validate(self, name: str, value: object) -> Any:
        """Return the stored form of `value`, or raise an `InputError` with `name`, the rule and the invalid value."""
        try:
            return self._validator.validate_python(value)
        except ValidationError as error:
            details = error.errors()[0]
            if isinstance(cause := details.get("ctx", {}).get("error"), InputError):
                raise cause from None
            subscripts = "".join(f"[{key!r}]" for key in details["loc"])
            raise InputError(f"{name}{subscripts} must be {details['msg']}, not {details['input']!r:.80}.") from None

    def parse(self, name: str, text: str) -> Any:
        """Decode `text` and return the validated value. Error messages refer to it as `name`."""
        try:
            value = self.decode(text)
        except (ValueError, RecursionError):  # Only the JSON decoder raises; the others leave errors to the schema.
            raise InputError(f"{name} must be JSON, not {text!r:.80}.") from None
        return self.validate(name, value)


def _chain_schemas(*schemas: CoreSchema | Callable[[Any], Any], rule: str | None = None) -> CoreSchema:
    """Return a schema that applies schemas and functions in order. A `rule` replaces their error messages."""
    wrap_function = core_schema.no_info_plain_validator_function
    chain = core_schema.chain_schema([wrap_function(item) if callable(item) else item for item in schemas])
    return core_schema.custom_error_schema(chain, "setting", custom_error_message=rule) if rule else chain


def _convert_to_dict(value: Any) -> dict[Any, Any]:
    try:
        return dict(value)
    except TypeError as error:  # pydantic treats only ValueError as invalid input.
        raise ValueError(error) from None


def _encode_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def define_number(minimum: float, maximum: float, keywords: Collection[str] = ()) -> FieldType:
    """Return the type of a number within inclusive bounds, or one of `keywords`. Integer bounds require an integer."""
    noun, number_class = ("an integer", Integral) if isinstance(minimum, int) else ("a number", Real)
    # Strict mode rejects a bool. Integers also pass through a float, which is exact for bounds below 2**53.
    in_range = core_schema.float_schema(ge=minimum, le=maximum, allow_inf_nan=False, strict=True)
    rule = " or ".join([*keywords, f"{noun} from {minimum:,.15g} to {maximum:,.16g}"])
    schema = _chain_schemas(core_schema.is_instance_schema(number_class), in_range, type(minimum))
    if keywords:
        schema = core_schema.union_schema([core_schema.literal_schema(list(keywords)), schema])

    def decode_number(text: str) -> float | str:
        number = parse_number(text)
        if number is None:
            return text.lower() if text.lower() in keywords else text
        return int(number) if number.is_integer() else number

    return FieldType(_chain_schemas(schema, rule=rule), decode_number, bounds=(minimum, maximum))


def allow_none(field_type: FieldType, keyword: str) -> FieldType:
    """Return a copy of `field_type` that also accepts None, which is encoded as `keyword`."""
    return replace(
        field_type,
        schema=core_schema.nullable_schema(field_type.schema),
        decode=lambda text: None if text.lower() == keyword else field_type.decode(text),
        encode=lambda value: keyword if value is None else field_type.encode(value),
    )


def define_choice(choices: Collection[str]) -> FieldType:
    """Return the type of a string in `choices`, which is read at each validation because a registry can grow."""

    def validate_choice(value: object) -> str:
        if not isinstance(value, str) or value not in choices:
            raise PydanticCustomError("setting", "one of {choices}", {"choices": ", ".join(choices)})
        return value

    return FieldType(_chain_schemas(validate_choice), str.lower)


def define_method(
    choices: Collection[str], summarize: Callable[[str], str] | None, noun: str, is_method: Callable[[Any], bool]
) -> FieldType:
    """Return the type of a key in `choices`, or of an object that passes `is_method`, stored as a `CustomMethod`.

    `noun` describes such an object in error messages. Plain text is only ever a key, so it cannot cause an import.
    """

    def validate_method(value: object) -> str:
        if isinstance(value, CustomMethod):
            if value.kind == noun:
                return value
        elif isinstance(value, str):
            if value in choices:
                return value
        elif not isinstance(value, type) and is_method(value):
            return CustomMethod.from_object(value, noun)
        prefix = "" if type(value) is str else f"{noun} or "
        raise PydanticCustomError("setting", "{rule}", {"rule": f"{prefix}one of {', '.join(choices)}"})

    return FieldType(
        _chain_schemas(validate_method),
        decode=lambda text: text if isinstance(text, CustomMethod) else text.lower(),
        encode=lambda value: value,
        summarize=summarize,
    )


def define_list(item_type: FieldType) -> FieldType:
    """Return the type of a non-empty list, stored as a tuple without duplicates and encoded with commas."""
    length = core_schema.list_schema(min_length=1, max_length=_MAX_LIST_LENGTH)
    container = _chain_schemas(_LIST, length, rule=f"a list of 1 to {_MAX_LIST_LENGTH} items")
    return FieldType(
        _chain_schemas(container, core_schema.list_schema(item_type.schema), dict.fromkeys, tuple),
        decode=lambda text: [item_type.decode(item.strip()) for item in text.split(",")],
        encode=lambda items: ",".join(map(item_type.encode, items)),
    )


def define_class_mapping(value_type: FieldType) -> FieldType:
    """Return the type of a mapping with class names as keys, stored as sorted pairs and encoded as a JSON object."""
    rule = 'a mapping with a value for each class name, such as {"Bot": ...}'
    container = _chain_schemas(_convert_to_dict, core_schema.dict_schema(STRING.schema), rule=rule)
    values = core_schema.dict_schema(values_schema=value_type.schema)
    schema = _chain_schemas(container, values, dict.items, sorted, tuple)
    return FieldType(schema, json.loads, lambda pairs: _encode_json(dict(pairs)), _summarize_pairs)


def _summarize_pairs(pairs: Collection[tuple[str, Any]]) -> str:
    descending = sorted(pairs, key=lambda pair: pair[1], reverse=True)
    texts = (f"{name}: {value:g}" if isinstance(value, float) else f"{name}: {value}" for name, value in descending)
    return format_list(texts, 2) or "none set"


def _summarize_names(names: str | tuple[str, ...]) -> str:
    return (names if isinstance(names, str) else format_list(names, 2)) or "none"


def _encode_name_or_names(names: str | tuple[str, ...]) -> str:
    if isinstance(names, str):
        return _encode_json([names]) if names.startswith("[") else names
    return _encode_json(names)


_LIST = _chain_schemas(core_schema.is_instance_schema((list, tuple)), rule="a list")

STRING = FieldType(_chain_schemas(core_schema.str_schema(strict=True), rule="a string"))
STRIPPED_STRING = FieldType(_chain_schemas(STRING.schema, str.strip))
FRACTION = define_number(0.0, 1.0)

_OPTIONAL_FRACTION = allow_none(FRACTION, "all")
THRESHOLD = replace(_OPTIONAL_FRACTION, schema=_chain_schemas(_OPTIONAL_FRACTION.schema, lambda value: value or None))
"""A value is an IGR threshold. None keeps every feature, and 0 is stored as None."""

_COUNT_OR_ALL = define_number(1, MAX_FEATURE_COUNT, keywords=["all"])
SUBSET_SIZE = replace(
    _COUNT_OR_ALL, schema=_chain_schemas(lambda value: "all" if value is None else value, _COUNT_OR_ALL.schema)
)
"""A size is a feature count or "all". In a list of sizes None also means "all", as in a list of thresholds."""

NAME_SET = FieldType(
    _chain_schemas(_LIST, core_schema.list_schema(STRING.schema), set, sorted, tuple),
    decode=json.loads,
    encode=_encode_json,
    summarize=_summarize_names,
)
"""A set of class, column or host names is stored as a sorted tuple."""

NAME_OR_NAME_SET = FieldType(
    _chain_schemas(
        lambda value: [value] if isinstance(value, str) else value,
        NAME_SET.schema,
        lambda names: names if len(names) > 1 else "".join(names),
    ),
    decode=lambda text: json.loads(text) if text.startswith(('["', "[]")) else text,
    encode=_encode_name_or_names,
    summarize=_summarize_names,
)
"""This variant of `NAME_SET` stores and encodes a single name as a string, and no name as the empty string."""
