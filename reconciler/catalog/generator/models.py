"""Trims botocore's models to the calls that rows make, and to the members that rows name."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import jmespath
from sources import Json, iam_action, paginators, protocol, service

PLACEHOLDER = re.compile(r"\{([A-Za-z_][A-Za-z0-9_]*)\}")
TAG_MEMBERS = {"Key", "key", "TagKey", "Value", "value", "TagValue"}
CONTAINERS = ("structure", "list", "map")
SCALARS = {"long": "integer", "double": "float", "blob": "string"}
# The input and the output that page a call for which botocore has no paginator.
TOKENS = [("NextToken", "NextToken"), ("nextToken", "nextToken"), ("Marker", "NextMarker")]
TOKENS += [("Marker", "Marker"), ("position", "position")]


class RowError(Exception):
    """A row does not fit the API's model."""


def nodes(expression: str) -> Iterator[Json]:
    pending = [jmespath.compile(PLACEHOLDER.sub("'x'", expression)).parsed]
    while pending:
        node = pending.pop()
        yield node
        pending += [it for it in node["children"] if isinstance(it, dict)]


def fields(expression: str) -> set[str]:
    """The members that an expression reads."""
    return {it["value"] for it in nodes(expression) if it["type"] == "field"}


def reachable(shape: Any, seen: set[str] | None = None) -> set[str]:
    """The names of all members below `shape`, and the keys that its maps can have."""
    seen = set() if seen is None else seen
    if shape is None or shape.name in seen or shape.type_name not in CONTAINERS:
        return set()
    seen.add(shape.name)
    if shape.type_name == "list":
        return reachable(shape.member, seen)
    if shape.type_name == "map":
        return set(shape.key.enum) | reachable(shape.value, seen)
    return set(shape.members).union(*(reachable(it, seen) for it in shape.members.values()))


def paging(name: str, operation: Any) -> Json:
    """Pairs each input that asks for a further page with the expression that gives its value."""
    if not operation.input_shape or not operation.output_shape:
        return {}
    if paginator := paginators(name).get(operation.name):
        inputs, outputs = paginator["input_token"], paginator["output_token"]
        pairs = (
            zip(inputs, outputs, strict=True) if isinstance(inputs, list) else [(inputs, outputs)]
        )
        return {"tokens": dict(pairs), "more": paginator.get("more_results")}
    for token, source in TOKENS:
        if token in operation.input_shape.members and source in operation.output_shape.members:
            return {"tokens": {token: source}}
    return {}


def check_input(shape: Any, value: Json) -> set[str]:
    """Holds a row's input to its shape, and returns the members that it sets."""
    if isinstance(value, str) and value.startswith("$"):
        return {it["value"] for it in nodes(value[1:]) if it["type"] == "key_val_pair"}
    if isinstance(value, str) and PLACEHOLDER.fullmatch(value):
        return set()
    if shape.type_name == "structure" and isinstance(value, dict):
        tokens = {key for key, it in shape.members.items() if it.metadata.get("idempotencyToken")}
        if wrong := set(value) - set(shape.members) or (
            set(shape.required_members) - set(value) - tokens
        ):
            raise RowError(f"{shape.name} lacks or needs {sorted(wrong)}")
        return tokens.union(value, *(check_input(shape.members[k], v) for k, v in value.items()))
    if shape.type_name == "list" and isinstance(value, list):
        return set().union(*(check_input(shape.member, it) for it in value))
    expected = {"string": str, "boolean": bool, "integer": int, "long": int}.get(shape.type_name)
    allowed = shape.metadata.get("enum")
    if expected is not type(value) or (allowed and value not in allowed):
        raise RowError(f"{value!r} is no {shape.name}")
    return set()


@dataclass
class Use:
    """What the rows need of one operation. `None` is every member."""

    action: str
    inputs: set[str] | None = field(default_factory=set)
    outputs: set[str] | None = field(default_factory=set)


def trim(shape: Any, keep: set[str] | None, in_ec2_input: bool, path: tuple[str, ...] = ()) -> Json:
    traits, kind = shape.serialization, shape.type_name
    wire = traits.get("name")
    if in_ec2_input:
        wire = traits.get("queryName") or (wire and wire[0].upper() + wire[1:])
    namespace = traits.get("xmlNamespace")
    trimmed = {
        "type": "document"
        if getattr(shape, "is_document_type", False)
        else SCALARS.get(kind, kind),
        "wire": wire,
        "location": traits.get("location"),
        "flattened": traits.get("flattened") or (in_ec2_input and kind == "list"),
        "payload": traits.get("payload"),
        "namespace": namespace["uri"] if isinstance(namespace, dict) else namespace,
        "is_token": shape.metadata.get("idempotencyToken"),
    }
    below = (*path, shape.name)
    if kind == "list":
        trimmed["members"] = [trim(shape.member, keep, in_ec2_input, below)]
    elif kind == "map":
        trimmed["members"] = [
            trim(it, keep, in_ec2_input, below) for it in (shape.key, shape.value)
        ]
    elif kind == "structure" and shape.name not in path:
        names = [it for it in shape.members if keep is None or it in keep]
        if path and not names:
            # An expression may only ask whether it is there.
            names = [k for k, it in shape.members.items() if it.type_name == "string"][:1]
        members = [
            {"name": it} | trim(shape.members[it], keep, in_ec2_input, below) for it in names
        ]
        trimmed["members"] = [
            {key: value for key, value in it.items() if (key, value) != ("wire", it["name"])}
            for it in members
        ]
    return {key: it for key, it in trimmed.items() if it and (key, it) != ("type", "string")}


class Models:
    def __init__(self) -> None:
        self.uses: dict[tuple[str, str], Use] = {}

    def add(self, name: str, call: Json, read: set[str]) -> None:
        """Keeps what `call` sends, and the members called `read` of its reply."""
        if call["call"] not in service(name).operation_names:
            raise RowError(f"{name} has no call {call['call']}")
        operation = service(name).operation_model(call["call"])
        action = call.pop("action", None) or iam_action(name, operation.name)
        if not action:
            raise RowError(f"IAM has no action called {operation.name}; give the call's `action`")
        use = self.uses.setdefault((name, operation.name), Use(action))
        sent = set()
        if operation.input_shape:
            sent = check_input(operation.input_shape, call.get("input", {}))
        pages = paging(name, operation)
        tokens = pages.get("tokens", {})
        read = read.union(*(fields(it) for it in [*tokens.values(), pages.get("more")] if it))
        whole = call.pop("whole", False)
        use.inputs = None if whole or use.inputs is None else use.inputs | sent | set(tokens)
        use.outputs = None if whole or use.outputs is None else use.outputs | read

    def operation(self, name: str, use: Use, operation: Any) -> Json:
        takes, gives = operation.input_shape, operation.output_shape
        # The SDKs send one wherever it is taken, and a bucket with Object Lock insists.
        checksum = "requestAlgorithmMember" in operation.http_checksum
        trimmed = {
            "action": use.action,
            "method": operation.http["method"],
            "uri": operation.http["requestUri"],
            "host_prefix": (operation.endpoint or {}).get("hostPrefix"),
            "needs_checksum": checksum or operation.http_checksum_required,
            "takes": takes
            and [key for key, it in takes.members.items() if it.type_name == "string"],
            "input": takes and trim(takes, use.inputs, protocol(name) == "ec2"),
            "output": gives and {"wire": gives.name} | trim(gives, use.outputs, False),
            "wrapper": gives and gives.serialization.get("resultWrapper"),
            "paging": {key: it for key, it in paging(name, operation).items() if it},
        }
        return {key: it for key, it in trimmed.items() if it}

    def operations(self) -> Json:
        return {
            f"{name}.{call}": self.operation(name, use, service(name).operation_model(call))
            for (name, call), use in self.uses.items()
        }

    def services(self) -> Json:
        return {name: settings(name) for name, _ in self.uses}


def settings(name: str) -> Json:
    model = service(name)
    found = {
        "name": name,
        "id": model.service_id,
        "host": model.endpoint_prefix,
        "signing_name": model.signing_name,
        "protocol": protocol(name),
        "version": model.api_version,
        "target": model.metadata.get("targetPrefix"),
        "json_version": model.metadata.get("jsonVersion"),
        "has_query_codes": "awsQueryCompatible" in model.metadata,
    }
    return {key: it for key, it in found.items() if it}
