"""Finds where a creating call takes tags and an idempotency token."""

from typing import Any

from sources import Json, protocol, squash
from wire import dialects, wire_names

KEYS, VALUES = ("Key", "key", "TagKey", "tagKey"), ("Value", "value", "TagValue", "tagValue")


def body_members(operation: Any) -> dict[str, Any]:
    shape = operation.input_shape
    if not shape or "payload" in shape.serialization:
        return {}
    return {key: it for key, it in shape.members.items() if "location" not in it.serialization}


def token(operation: Any) -> str | None:
    dialect = protocol(operation.service_model.service_name)
    for member, shape in body_members(operation).items():
        if shape.metadata.get("idempotencyToken") or squash(member) == "clienttoken":
            return wire_names(member, shape, dialect)[0]
    return None


def tag_specification(operation: Any, row: Json) -> Json:
    """EC2 calls a type by the word in its ARN."""
    word = row.get("arn", [""])[0].removeprefix("ec2:").split("/")[0]
    for member, shape in body_members(operation).items():
        if wire_names(member, shape, "ec2") == ["TagSpecification"]:
            is_known = word in shape.member.members["ResourceType"].enum
            return {"resource_types": [word]} if is_known else None
    return None


def tag_entry(shape: Any, dialect: str) -> Json:
    """What an entry calls its key and its value, or `None` if the shape holds no tags."""
    if shape.type_name == "map":
        return {} if shape.value.type_name == "string" and dialect != "query" else None
    if shape.type_name != "list" or shape.member.type_name != "structure":
        return None
    members = shape.member.members
    key, value = (next((it for it in names if it in members), "") for names in (KEYS, VALUES))
    if not key or not value or set(shape.member.required_members) - {key, value}:
        return None
    pairs = (("key", key), ("value", value))
    return {role: wire_names(it, members[it], dialect)[0] for role, it in pairs}


def tags(operation: Any, row: Json) -> Json:
    name = operation.service_model.service_name
    if protocol(name) == "ec2":
        return tag_specification(operation, row)
    own = ("tags", "taglist", squash(row["type"].split("::")[2]) + "tags")
    members = [(key, it) for key, it in body_members(operation).items() if squash(key) in own]
    if len(members) != 1 or protocol(name) == "rest-xml":
        return None
    (member, shape), place = members[0], dict[str, str]()
    for dialect in dialects(name):
        if (entry := tag_entry(shape, dialect)) is not None:
            wire = ".".join(wire_names(member, shape, dialect))
            place |= {"query" if dialect == "query" else "member": wire} | entry
    return dict(sorted(place.items())) or None
