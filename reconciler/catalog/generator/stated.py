"""Expands what `requests/*.yaml` says of a service's operations, and holds it to the model.

Under a service, each key is a locator: `TYPE TEMPLATE...`, `TYPE by LOOKUP Key=TEMPLATE...`,
`any TEMPLATE...` for an ARN or an EC2 id, or `nothing`. An operation gets those of the templates
whose members it has, and its targets in the order in which they are written. A locator's value
lists operations, in which `*` stands for any text:

- `read`, `data`, `change`, `delete`, `unknown`: they have that effect on it.
- `also`: they change it, and create something else or are unknown.
- `create`: they make one. The locator's templates name it, unless `name` or `made` has others.
  `lookup`, `keys_are_private`, `taken` (an error's code), `when` and `tags` say more of them.

For a data call, the template `*` is a store of that type whose name cannot be worked out.
"""

from fnmatch import fnmatchcase
from typing import Any

import marking
from models import PLACEHOLDER, RowError
from rows import strings
from sources import Json, protocol, service
from wire import OF_THE_CALL, field, translate

EFFECTS = ("read", "data", "change", "delete", "unknown", "create")
OF_A_CREATION = ("name", "made", "lookup", "keys_are_private", "taken", "when", "tags")
FLAGS = ("starts_code", "issues_keys", "destroys_data")
# The proxy knows these without a row.
ROWLESS = (
    "AWS::CloudFormation::Stack",
    "AWS::CloudFormation::ChangeSet",
    "AWS::IAM::ServiceLinkedRole",
)


def refusal(operation: Any, codes: list[str]) -> list[int | str]:
    """The status and the code of the first of `codes` that the operation has."""
    name = operation.service_model.service_name
    errors = {it.error_code: it.metadata.get("error", {}) for it in operation.error_shapes}
    for code in codes:
        if code in errors or protocol(name) == "ec2":
            return [errors.get(code, {}).get("httpStatusCode", 400), code]
    raise RowError(f"{operation.name} never answers {codes}")


class Statement:
    """What is written about one service."""

    def __init__(self, name: str, written: Json, rows: dict[str, Json]) -> None:
        self.model, self.written, self.rows = service(name), written, rows
        self.fitted: dict[str, bool] = {}

    def matching(self, patterns: str) -> list[str]:
        found = list[str]()
        for pattern in patterns.split():
            names = [it for it in self.model.operation_names if fnmatchcase(it, pattern)]
            if not names:
                raise RowError(f"no call is named {pattern}")
            found += names
        return list(dict.fromkeys(found))

    def templates(self, operation: Any, written: list[str]) -> list[str]:
        translated = {it: translate(operation, it) for it in written}
        for template, wire in translated.items():
            self.fitted[template] = self.fitted.get(template, False) or bool(wire)
        if not any(translated.values()):
            raise RowError(f"{operation.name} has none of {written}")
        return list(dict.fromkeys(it for it in translated.values() if it))

    def lookup(self, operation: Any, kind: str, words: list[str]) -> Json:
        call = self.rows[kind].get("lookups", {}).get(words[0])
        keys = dict(it.split("=", 1) for it in words[1:])
        taken = {it for text in strings(call) for it in PLACEHOLDER.findall(text)}
        if not call or taken - set(OF_THE_CALL) != set(keys):
            raise RowError(f"{kind} has no lookup {words[0]} that takes {sorted(keys)}")
        keys = {key: self.templates(operation, [it])[0] for key, it in keys.items()}
        return {"lookup": words[0], "keys": keys}

    def locator(self, operation: Any, kind: str, words: list[str]) -> Json:
        typed = {} if kind == "any" else {"type": kind}
        if words[0] == "by":
            return typed | self.lookup(operation, kind, words[1:])
        return typed | {"name": self.templates(operation, words)}

    def creation(self, operation: Any, kind: str, words: list[str], said: Json) -> Json:
        row = self.rows.get(kind, {"type": kind, "tags": True})
        made = said.get("made", "").split()
        name = said["name"].split() if "name" in said else [] if made else words
        when = {field(operation, key): it for key, it in said.get("when", {}).items()}
        if None in when:
            raise RowError(f"{operation.name} lacks a member of `when`")
        has_tags = "tags" in row and (kind in ROWLESS or row.get("is_checked") or "own_arn" in row)
        return {
            "type": kind,
            "name": name and self.templates(operation, name),
            **(self.lookup(operation, kind, said["lookup"].split()) if "lookup" in said else {}),
            "keys_are_private": said.get("keys_are_private"),
            "made": made and self.templates(operation, made),
            "when": when,
            "taken": "taken" in said and refusal(operation, said["taken"].split()),
            "tags": said.get("tags", has_tags and marking.tags(operation, row)),
            "token": marking.token(operation),
        }

    def add(self, entries: Json, locator: str, said: Json) -> None:
        kind, *words = locator.split()
        if kind not in (*ROWLESS, "any", "nothing", *self.rows) and words != ["*"]:
            raise RowError(f"{kind} has no row")
        if wrong := set(said) - {*EFFECTS, *OF_A_CREATION, "also"}:
            raise RowError(f"{locator} has the unknown keys {sorted(wrong)}")
        for effect in (*EFFECTS, "also"):
            for call in self.matching(said.get(effect, "")):
                operation, entry = self.model.operation_model(call), entries.setdefault(call, {})
                if effect != "also" and entry.setdefault("effect", effect) != effect:
                    raise RowError(f"{call} is both {entry['effect']} and {effect}")
                if effect == "create":
                    entry["makes"] = self.creation(operation, kind, words, said)
                elif kind != "nothing":
                    entry.setdefault("targets", []).append(self.locator(operation, kind, words))

    def entries(self) -> dict[str, Json]:
        """By operation. One that is only listed under `also` or a flag has no effect yet."""
        entries = dict[str, Json]()
        for key, said in self.written.items():
            if key in FLAGS:
                for call in self.matching(said):
                    entries.setdefault(call, {})[key] = True
            elif key != "id_prefixes":
                self.add(entries, key, said)
        if unused := [it for it, fits in self.fitted.items() if not fits]:
            raise RowError(f"no call has the members of {unused}")
        return entries
