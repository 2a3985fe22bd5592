"""Joins the registry, the API models and IAM's data into a row for each type that they agree on."""

import re
from dataclasses import dataclass
from typing import Any

from matching import Type, counterpart, deletions, noun, reads, stem, usable, words
from models import paging
from sources import Json, iam_actions, iam_prefix, iam_resource_types, protocol, service, squash

NOT_FOUND = re.compile(r"NotFound|NoSuch|DoesNotExist|NonExistent")
ANYTHING = {"resource", "entity", "not", "found", "no", "such", "exception", "fault", "error"}
CREATED = re.compile(r"(create|created|creation)(at|on|date|time|datetime|timestamp)?$")
TAG_READS = ("ListTagsForResource", "ListTags", "ListTagsOfResource", "GetTags")
# Inputs that guard a deletion against a change since the read.
VERSIONS = re.compile(r"(version|token|etag|ifmatch|revision)$")


def is_text(shape: Any) -> bool:
    inner = shape.member if shape.type_name == "list" else shape
    return bool(inner.type_name == "string")


def required(operation: Any) -> list[str]:
    shape = operation.input_shape
    return [
        it
        for it in shape.required_members
        if not shape.members[it].metadata.get("idempotencyToken")
    ]


@dataclass
class Item:
    """Where a read's reply describes the resource."""

    pick: str | None
    shape: Any
    is_listed: bool

    def member(self, test: Any, *types: str) -> str | None:
        members = self.shape.members.items()
        return next((key for key, it in members if it.type_name in types and test(key)), None)


def item_of(read: Any, nouns: tuple[str, ...], needs_list: bool) -> Item | None:
    members = read.output_shape.members
    lists = [
        key
        for key, it in members.items()
        if it.type_name == "list" and it.member.type_name == "structure"
        if not re.search("fail|error|unprocessed|tag$|notfound", noun(key))
    ]
    if needs_list:
        return Item(lists[0], members[lists[0]].member, True) if lists else None
    inner = [key for key, it in members.items() if it.type_name == "structure" and it.members]
    rest = [
        key
        for key in members
        if key not in inner and not re.search("tag|requestid|status", noun(key))
    ]
    named = [key for key in inner if any(it in noun(key) for it in nouns)]
    if inner and not rest and (named or len(inner) == 1):
        return Item((named + inner)[0], members[(named + inner)[0]], False)
    return Item(None, read.output_shape, False)


class Guess:
    """One pairing of a read with a deletion, and the address that both must carry."""

    def __init__(self, of: Type, name: str, read: Any, delete: Any, subject: str) -> None:
        self.of, self.name, self.read, self.delete = of, name, read, delete
        self.nouns = (of.noun, subject)
        self.primary = of.names("primaryIdentifier")
        fixed = of.names("createOnlyProperties") + of.schema.get("required", [])
        self.properties = list(dict.fromkeys(self.primary + fixed + list(of.schema["properties"])))
        self.arn_parts: dict[str, str] = {}
        self.arn = self.arn_pattern()

    def arn_pattern(self) -> str | None:
        """The form of the type's ARN, by the resource that IAM says the deletion acts on."""
        prefix = iam_prefix(self.name)
        acted_on = iam_actions(prefix).get(self.delete.name.lower(), {}).get("resourceTypes", [])
        for name in [it["name"] for it in acted_on]:
            form = iam_resource_types(prefix).get(name.lower(), {}).get("arn", "")
            if form.count(":") < 5 or not any(it.endswith(noun(name)) for it in self.nouns):
                continue
            _, _, owner, _, _, resource = form.split(":", 5)
            self.arn_parts = {it: it for it in re.findall(r"\$\{(\w+)\}", resource)}
            return f"{owner}:{resource}"
        return None

    def part_for(self, member: str) -> str | None:
        """The part of the address that an input takes."""
        part = counterpart(member, self.primary, self.nouns)
        subject, ending = stem(member, self.nouns)
        if not part and not subject and len(self.primary) == 1:
            is_arn = self.primary[0].lower().endswith("arn")
            if is_arn == (ending == "arn") or ending in ("", "identifier"):
                part = self.primary[0]
        return (
            part
            or counterpart(member, self.properties, self.nouns)
            or (counterpart(member, list(self.arn_parts), self.nouns))
        )

    def address(self, operation: Any) -> dict[str, str | None]:
        """By input, its part: for all that are required, and optional ones that identify."""
        members = operation.input_shape.members
        parts = {
            it: self.part_for(it) if is_text(members[it]) else None for it in required(operation)
        }
        for member in [key for key, it in members.items() if is_text(it) and key not in parts]:
            part = counterpart(member, self.primary, self.nouns)
            has_own = any(not stem(it, self.nouns)[0] for it in parts)
            is_own = not stem(member, self.nouns)[0] and stem(member, self.nouns)[1]
            if (
                part
                and part not in parts.values()
                and stem(member, self.nouns)[1]
                and not (has_own and is_own)
            ):
                parts[member] = part
        if not any(not stem(it, self.nouns)[0] for it in parts):
            optional = [key for key, it in members.items() if is_text(it) and key not in parts]
            own = [
                it
                for it in optional
                if stem(it, self.nouns)
                in (("", "id"), ("", "name"), ("", "arn"), ("", "identifier"))
            ]
            for member in own[:1]:
                if (part := self.part_for(member)) and part not in parts.values():
                    parts[member] = part
        return parts

    def row(self) -> Json:
        asked, removed = self.address(self.read), self.address(self.delete)
        if None in asked.values() or any(
            len(set(it.values())) < len(it) for it in (asked, removed) if None not in it.values()
        ):
            return None
        inputs = self.read.input_shape.members
        is_plural = noun(self.read.name) != squash(self.read.name) and self.read.name.endswith("s")
        needs_list = any(inputs[it].type_name == "list" for it in asked) or is_plural
        item = item_of(self.read, self.nouns, needs_list) or item_of(self.read, self.nouns, False)
        if not item or (needs_list and not item.is_listed and not asked):
            return None
        parts = list(dict.fromkeys(it for it in asked.values() if it))
        deletion = dict[str, Json]()
        for member, part in removed.items():
            shape = self.delete.input_shape.members[member]
            echoed = counterpart(member, list(item.shape.members), self.nouns)
            if (
                VERSIONS.search(noun(member))
                and part not in parts
                and (echoed or "ETag" in item.shape.members)
            ):
                deletion[member] = f"${echoed or 'ETag'}"
            elif part and (part in parts or item.is_listed):
                parts += [part] if part not in parts else []
                deletion[member] = [f"{{{part}}}"] if shape.type_name == "list" else f"{{{part}}}"
            elif echoed and not stem(member, self.nouns)[0] and stem(member, self.nouns)[1]:
                deletion[member] = [f"${echoed}"] if shape.type_name == "list" else f"${echoed}"
            elif member in required(self.delete):
                return None
        if not parts or not deletion:
            return None
        own = next((it for it in reversed(parts) if not stem(it, self.nouns)[0]), parts[-1])
        echo = counterpart(
            own, [k for k, it in item.shape.members.items() if it.type_name == "string"], self.nouns
        )
        absent = self.absence_codes(parts) + (["unlisted"] if item.is_listed else [])
        has_pages = any(
            re.search("token|marker", noun(it)) for it in self.read.output_shape.members
        )
        # A page that cannot be followed would pass for the whole list.
        is_whole = paging(self.name, self.read) or not has_pages
        if not absent or (item.is_listed and not (echo and is_whole)):
            return None
        read_input = {
            key: [f"{{{it}}}"] if inputs[key].type_name == "list" else f"{{{it}}}"
            for key, it in asked.items()
        }
        row = {
            "service": self.name,
            **self.naming(parts, own),
            "read": {"call": self.read.name, "input": read_input, "pick": item.pick},
            "absent": absent,
            "id": echo,
            "generated_part": own if self.is_generated(own) else None,
            **self.description(item),
            "delete": {"call": self.delete.name, "input": deletion},
        }
        return row if row["physical"] or row["arn"] else None

    def naming(self, parts: list[str], own: str) -> Json:
        arn = self.arn
        is_whole_arn = [
            it for it in parts if it.lower().endswith("arn") and not stem(it, self.nouns)[0]
        ]
        if arn:
            for written in self.arn_parts:
                part = counterpart(
                    written, [it for it in parts if it not in is_whole_arn], self.nouns
                )
                is_last = arn.endswith("Name}") and len(self.arn_parts) == 1
                arn = arn.replace(
                    f"${{{written}}}", f"{{{part or written}{'+' if is_last else ''}}}"
                )
            arn = None if "$" in arn or "*" in arn else arn
        physical = ["|".join(f"{{{it}+}}" for it in self.primary)] if len(self.primary) > 1 else []
        physical += [f"{{{own}+}}"]
        return {
            "name": ["|".join(f"{{{it}+}}" for it in parts)],
            "physical": physical,
            "arn": [arn] if arn else None,
            "arn_part": is_whole_arn[0] if is_whole_arn else None,
        }

    def is_generated(self, part: str) -> bool:
        """Whether the server makes up the part: it is read-only, and no create takes it."""
        model = service(self.name)
        creates = [it for it in model.operation_names if re.match("Create|Put|Register", it)]
        creates = [
            model.operation_model(it).input_shape for it in creates if noun(it).endswith(self.nouns)
        ]
        taken = {squash(key) for it in creates if it for key in it.members}
        inputs = {squash(it) for it in self.read.input_shape.required_members}
        is_a_name = any(
            stem(it, self.nouns) == ("", "name") for it in self.read.input_shape.required_members
        )
        is_read_only = part in self.of.names("readOnlyProperties") and part.endswith("Id")
        return is_read_only and not is_a_name and squash(part) not in taken and not inputs <= taken

    def absence_codes(self, parts: list[str]) -> list[str]:
        if protocol(self.name) == "ec2":
            return ["*.NotFound", "*.NotFoundException"]
        own = ANYTHING.union(
            words(self.read.name), words(self.of.kind), *(words(it) for it in parts)
        )
        codes = [it.metadata.get("error", {}).get("code", it.name) for it in self.read.error_shapes]
        codes = [
            it for it in codes if NOT_FOUND.search(it) and set(words(it)) - {"doe", "exist"} <= own
        ]
        return codes or (["NoSuch*"] if iam_prefix(self.name) == "s3" else [])

    def description(self, item: Item) -> Json:
        arn = item.member(lambda it: stem(it, self.nouns) == ("", "arn"), "string")
        state = item.member(lambda it: re.search("(status|state)$", squash(it)), "string")
        states = item.shape.members[state].enum if state else []

        def is_any(*wanted: str) -> str | None:
            return (
                " || ".join(f"{state} == '{it}'" for it in states if squash(it) in wanted) or None
            )

        tags = item.member(lambda it: noun(it) in ("tag", "taglist", "tagset"), "list", "map")
        tag_read = None if tags else self.tag_read(arn)
        return {
            "own_arn": arn,
            "created": item.member(lambda it: CREATED.search(squash(it)), "timestamp"),
            "gone": is_any("deleted", "deletecomplete", "terminated"),
            "deleting": is_any("deleting", "deleteinprogress", "terminating"),
            "tags": tags or (tag_read and "Tagged"),
            "with": tag_read and {"Tagged": tag_read},
        }

    def tag_read(self, arn: str | None) -> Json:
        taggable = self.of.schema.get("tagging", {}).get("taggable")
        for name in [it for it in TAG_READS if it in service(self.name).operation_names]:
            call = usable(self.name, name)
            if not (arn and taggable and call and call.output_shape and len(required(call)) == 1):
                continue
            tags = Item(None, call.output_shape, False).member(
                lambda it: "tag" in noun(it), "list", "map"
            )
            if tags and call.input_shape.members[required(call)[0]].type_name == "string":
                return {"call": name, "input": {required(call)[0]: f"${arn}"}, "pick": tags}
        return None


def derive(kind: str, schema: Json) -> Json:
    of = Type(kind, schema)
    for name, delete, subject in deletions(of):
        for read in reads(of, name, subject):
            if row := Guess(of, name, read, delete, subject).row():
                return row
    return None
