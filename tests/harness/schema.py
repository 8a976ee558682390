"""Applies a tool's JSON Schema as a model service does. Supports only the keywords that the agents forward."""

PYTHON_TYPES = {
    "array": (list,),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
    "object": (dict,),
    "string": (str,),
}


def find_violations(value, schema, path="arguments"):
    """Lists the ways in which `value` violates `schema`. As in constrained decoding, undeclared properties count."""
    if "type" not in schema:
        return [f"{path} has no type in the schema"]
    if type(value) not in PYTHON_TYPES[schema["type"]]:
        return [f"{path} is {value!r}; expected {schema['type']}"]
    if "enum" in schema and value not in schema["enum"]:
        return [f"{path} is {value!r}; expected one of {schema['enum']}"]
    violations = []
    if isinstance(value, list):
        for index, element in enumerate(value):
            violations += find_violations(element, schema["items"], f"{path}[{index}]")
    if isinstance(value, dict):
        violations += [f"{path}.{name} is missing" for name in schema.get("required", []) if name not in value]
        for name, field in value.items():
            if name in schema.get("properties", {}):
                violations += find_violations(field, schema["properties"][name], f"{path}.{name}")
            else:
                violations.append(f"{path}.{name} is not in the schema")
    return violations


def fill_optional_arguments(value, schema, make_filler):
    """Recursively sets each missing property of `value` to `make_filler(property_schema)`."""
    if isinstance(value, list):
        return [fill_optional_arguments(element, schema["items"], make_filler) for element in value]
    if not isinstance(value, dict):
        return value
    return {
        name: fill_optional_arguments(value[name], field, make_filler) if name in value else make_filler(field)
        for name, field in schema["properties"].items()
    }


def make_null(_schema):
    return None


def make_zero_value(schema):
    if "enum" in schema:
        return schema["enum"][0]
    if schema["type"] == "object":
        return fill_optional_arguments({}, schema, make_zero_value)
    return PYTHON_TYPES[schema["type"]][0]()
