"""Translates templates over a model's members into templates over a message's fields."""

import re
from typing import Any

from models import RowError
from sources import protocol, service

FIELD = re.compile(r"\{([\w.*]+)((?:=[^|}]*)?(?:\|(?:last|lower|after_scheme))*)\}")
OF_THE_CALL = ("Partition", "Region", "Account")
LIST_ENTRIES = ("member", "item")


def offered(name: str) -> list[str]:
    metadata = service(name).metadata
    return list(metadata.get("protocols", [metadata["protocol"]]))


def dialects(name: str) -> list[str]:
    """The protocols in which a client may call the service."""
    return [protocol(name)] if protocol(name).startswith("rest") else offered(name)


def wire_names(member: str, shape: Any, dialect: str, is_reply: bool = False) -> list[str]:
    """A member's own name, and then that of its entries if they have one."""
    traits = shape.serialization
    own = traits.get("name", member)
    if dialect == "ec2" and not is_reply:
        return [traits.get("queryName") or own[0].upper() + own[1:]]
    if dialect in ("json", "smithy-rpc-v2-cbor"):
        return [member]
    if dialect == "rest-json" or "location" in traits or shape.type_name != "list":
        return [own]
    entry = shape.member.serialization.get("name")
    return [entry or own] if traits.get("flattened") else [own, entry or "member"]


def wire_path(shape: Any, path: list[str], dialect: str, is_reply: bool) -> str | None:
    """`None` unless the path leads to text or a number outside the headers."""
    segments = list[str]()
    for member in path:
        if shape is not None and shape.type_name == "map" and member == "*":
            segments, shape = [*segments, member], shape.key
            continue
        if shape is None or shape.type_name != "structure" or member not in shape.members:
            return None
        is_root = shape.serialization.get("payload") == member
        shape = shape.members[member]
        if shape.serialization.get("location", "uri") not in ("uri", "querystring"):
            return None
        segments += [] if is_root else wire_names(member, shape, dialect, is_reply)
        shape = shape.member if shape.type_name == "list" else shape
    if shape.type_name not in ("string", "integer", "long"):
        return None
    return ".".join(it.lower() for it in segments if it.lower() not in LIST_ENTRIES) or None


def field(operation: Any, path: str) -> str | None:
    members = path.removeprefix("reply.").split(".")
    is_reply = path.startswith("reply.")
    shape = operation.output_shape if is_reply else operation.input_shape
    name = operation.service_model.service_name
    found = {wire_path(shape, members, it, is_reply) for it in dialects(name)}
    wire = found.pop() if len(found) == 1 else None
    return f"reply.{wire}" if wire and is_reply else wire


def translate(operation: Any, template: str) -> str | None:
    """`None` if the operation lacks one of the template's members."""
    if "{" in FIELD.sub("", template):
        raise RowError(f"{template} has a malformed placeholder")
    paths = [path for path, _ in FIELD.findall(template)]
    fields = {it: it if it in OF_THE_CALL else field(operation, it) for it in paths}
    if None in fields.values():
        return None
    return FIELD.sub(lambda it: f"{{{fields[it[1]]}{it[2]}}}", template)
