"""Guesses which operations create, change and delete the types that have generated rows."""

import re
from collections.abc import Iterator
from typing import Any

import marking
from matching import DELETES, ID_ENDINGS, noun
from models import PLACEHOLDER
from rows import strings
from sources import Json, iam_actions, iam_prefix, service
from wire import translate

CHANGE = re.compile(r"(Update|Modify|Set|Reset|Enable|Disable|Stop|Reboot|Tag|Untag)([A-Z].*)")
SETTING = re.compile(r"(Put|Delete)([A-Z].*(?:Policy|Configuration|Config|Settings|Attributes?))")
# After a renaming, the row's read would prove the absence of something that exists.
RENAMING = re.compile(r"new\w*(name|identifier|id)$")
TAGGING = re.compile(r"(Tag|Untag)Resources?|(Add|Remove|Create|Delete)Tags((To|From)Resource)?")
TAGGED = ("resourcearn", "arn", "resourcearnlist")


def text_members(shape: Any) -> list[str]:
    return [key for key, it in shape.members.items() if it.type_name == "string"] if shape else []


def parts_taken(call: Json) -> dict[str, str]:
    """By part of the address, the input that takes it."""
    return {
        match[1]: member
        for member, value in call.get("input", {}).items()
        for text in strings(value)
        if (match := PLACEHOLDER.fullmatch(text))
    }


def acted_on(operation: Any) -> set[str]:
    prefix = iam_prefix(operation.service_model.service_name)
    action = iam_actions(prefix).get(operation.name.lower(), {})
    return {it["name"] for it in action.get("resourceTypes", []) if it["required"]}


class Subject:
    """A generated row, seen from the requests that name its resources."""

    def __init__(self, row: Json) -> None:
        self.row, self.model = row, service(row["delete"]["service"])
        self.read = self.model.operation_model(row["read"]["call"])
        self.delete = self.model.operation_model(row["delete"]["call"])
        self.noun = noun(re.sub(rf"^(Batch)?({DELETES})", "", self.delete.name))
        self.nouns = (self.noun, noun(row["type"].split("::")[2]))
        self.parts = re.findall(r"\{(\w+)\+\}", row["name"][0])

    def spellings(self, part: str) -> list[str]:
        """The forms of the names that the row's own calls have for a part."""
        calls = (self.row["delete"], self.row["read"])
        return [noun(taken[part]) for it in calls if part in (taken := parts_taken(it))]

    def synonyms(self, part: str, in_reply: bool) -> list[str]:
        """`Name`, `ThingName` and a `ThingIdentifier` that takes it can all mean the same."""
        found, prefixes = self.spellings(part), (*self.nouns, "")
        for ending in (*ID_ENDINGS, ""):
            if any(it + ending in self.spellings(part) for it in prefixes):
                is_vague = ending in ("identifier", "") and in_reply
                endings = [it for it in ID_ENDINGS if noun(part).endswith(it) and is_vague]
                found += [it + end for end in (ending, *endings) if end for it in prefixes]
        return found

    def template(self, operation: Any, paths: list[str | None]) -> str | None:
        if None in paths:
            return None
        return translate(operation, "|".join(f"{{{it}}}" for it in paths))

    def locator(self, operation: Any) -> Json:
        members = operation.input_shape.members if operation.input_shape else {}
        by_noun = {noun(it): it for it in members}
        paths = [
            next((by_noun[it] for it in self.spellings(part) if it in by_noun), None)
            for part in self.parts
        ]
        name = self.template(operation, paths)
        return name and {"type": self.row["type"], "name": [name]}

    def in_request(self, operation: Any, part: str) -> str | None:
        members = {noun(it): it for it in text_members(operation.input_shape)}
        return next((members[it] for it in self.synonyms(part, False) if it in members), None)

    def in_reply(self, operation: Any, part: str) -> str | None:
        reply = operation.output_shape
        members = reply.members if reply else {}
        inner = [key for key, it in members.items() if it.type_name == "structure"]
        in_body = [it for it in members.values() if "location" not in it.serialization]
        inner = [it for it in inner if len(in_body) == 1 or noun(it) in self.nouns]
        paths = {noun(it): f"{key}.{it}" for key in inner for it in text_members(members[key])}
        paths |= {noun(it): it for it in text_members(reply)}
        return next((f"reply.{paths[it]}" for it in self.synonyms(part, True) if it in paths), None)

    def creator(self) -> Any:
        for verbs in ("Create", "Put|Register"):
            matches = [re.fullmatch(rf"(?:{verbs})(.+)", it) for it in self.model.operation_names]
            if names := [it[0] for it in matches if it and noun(it[1]) == self.noun]:
                return self.model.operation_model(names[0]) if len(names) == 1 else None
        return None

    def drops_a_part(self, create: Any) -> bool:
        """Whether the create can put it where the row's read and deletion do not look."""
        shapes = [it.input_shape for it in (create, self.read, self.delete)]
        common = set.intersection(*({noun(it) for it in text_members(shape)} for shape in shapes))
        left = common.difference(*(self.spellings(it) for it in self.parts))
        own = {it + ending for it in (*self.nouns, "") for ending in ID_ENDINGS}
        return any(not it.endswith("token") for it in left - own)

    def creation(self, create: Any) -> Json:
        if not create.input_shape or self.drops_a_part(create):
            return None
        asked = [self.in_request(create, it) for it in self.parts]
        given = [it if it in create.input_shape.required_members else None for it in asked]
        answered = [
            it or self.in_reply(create, part) for it, part in zip(given, self.parts, strict=True)
        ]
        name, made = self.template(create, asked), self.template(create, answered)
        if not made:
            return None
        return {
            "type": self.row["type"],
            "name": name and [name],
            "made": made != name and [made],
            "tags": {"tags", "own_arn"} <= set(self.row) and marking.tags(create, self.row),
            "token": marking.token(create),
        }


def deletion(sharers: list[Subject]) -> Json:
    """Where several types have one deletion, only an ARN tells which is meant."""
    locators = [it.locator(it.delete) for it in sharers]
    if len(sharers) == 1:
        return locators[0]
    names = {it["name"][0] if it else "" for it in locators}
    return len(names) == 1 and re.fullmatch(r"\{\w*arn\}", min(names)) and {"name": [min(names)]}


def change(operation: Any, subjects: list[Subject]) -> Json:
    members = text_members(operation.input_shape)
    if TAGGING.fullmatch(operation.name) and operation.input_shape:
        arns = [it for it in operation.input_shape.members if noun(it) in TAGGED]
        name = arns and translate(operation, f"{{{arns[0]}}}")
        return name and {"name": [name]}
    match = CHANGE.fullmatch(operation.name) or SETTING.fullmatch(operation.name)
    if not match or any(RENAMING.match(noun(it)) for it in members):
        return None
    named = [it for it in subjects if noun(match[2]).startswith(it.noun)]
    closest = [it for it in named if len(it.noun) == max(len(it.noun) for it in named)]
    if len(closest) != 1 or (match[1] in ("Put", "Delete") and closest[0].noun == noun(match[2])):
        return None
    changed, deleted = acted_on(operation), acted_on(closest[0].delete)
    is_another = changed and deleted and not changed & deleted
    return None if is_another else closest[0].locator(operation)


def entries(name: str, rows: list[Json]) -> Iterator[tuple[str, Json]]:
    """What is guessed of each operation, the likeliest first."""
    subjects, model = [Subject(it) for it in rows], service(name)
    for subject in subjects:
        sharers = [it for it in subjects if it.delete.name == subject.delete.name]
        if locator := deletion(sharers):
            yield subject.delete.name, {"effect": "delete", "targets": [locator]}
        is_alone = sum(it.noun == subject.noun for it in subjects) == 1
        if is_alone and (create := subject.creator()) and (makes := subject.creation(create)):
            yield create.name, {"effect": "create", "makes": makes}
    for call in model.operation_names:
        if locator := change(model.operation_model(call), subjects):
            yield call, {"effect": "change", "targets": [locator]}
