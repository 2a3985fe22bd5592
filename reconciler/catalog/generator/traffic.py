"""Builds the table by which the proxy recognises each request and knows what it does."""

import re
from collections import defaultdict
from typing import Any

import inferred
from models import RowError
from sources import SESSION, Json, iam_actions, iam_prefix, protocol, service
from stated import FLAGS, Statement

READ = re.compile(r"(Batch|Admin)?(Get|Describe|List|Search|Head|Lookup|Query|Scan)(?![a-z])")
MEMBERS = ("route", "requires", "effect", "targets", "makes", *FLAGS)


def compact(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: compact(it) for key, it in value.items() if it}
    return value


def is_read(name: str, call: str) -> bool:
    level = iam_actions(iam_prefix(name)).get(call.lower(), {}).get("accessLevel")
    return bool(READ.match(call)) or level in ("Read", "List")


def effects(name: str, written: Json, rows: dict[str, Json], generated: list[Json]) -> Json:
    entries = Statement(name, written, rows).entries()
    stated = {call for call, it in entries.items() if "effect" in it}
    guesses = dict[str, Json]()
    # What a row's stated deletion removes is stated under another type, or as a part of one.
    unstated = [it for it in generated if it["delete"]["call"] not in stated]
    for call, guess in inferred.entries(name, unstated):
        guesses.setdefault(call, guess)
    for call in service(name).operation_names:
        entry, guess = entries.setdefault(call, {}), guesses.get(call, {})
        if call not in stated and (guess or not is_read(name, call)):
            targets = guess.get("targets", []) + entry.get("targets", [])
            entry |= {"effect": "unknown"} | guess | {"targets": targets}
        if entry.get("effect") == "read":
            del entry["effect"]
    return entries


def required_fields(operation: Any) -> set[str]:
    shape, found = operation.input_shape, set[str]()
    for member in shape.required_members if shape else ():
        traits = shape.members[member].serialization
        if traits.get("location") == "header":
            found.add(traits["name"].lower())
        elif traits.get("location") == "querystring":
            found.add("?" + traits["name"])
    return found


def add_routes(name: str, entries: Json) -> None:
    sharers = defaultdict[str, list[Any]](list)
    for call, entry in entries.items():
        operation = service(name).operation_model(call)
        entry["route"] = f"{operation.http['method']} {operation.http['requestUri']}"
        sharers[re.sub(r"\{[^}+]*", "{", entry["route"])].append(operation)
    for operations in sharers.values():
        common = set.intersection(*(required_fields(it) for it in operations))
        seen = dict[str, Json]()
        for operation in sorted(operations, key=lambda it: bool(it.deprecated)):
            entry = entries[operation.name]
            entry["requires"] = sorted(required_fields(operation) - common)
            first: Json = seen.setdefault(" ".join(entry["requires"]), entry)
            if first is not entry:
                del entries[operation.name]
                is_alike = all(first.get(it) == entry.get(it) for it in MEMBERS[2:])
                if not is_alike and not operation.deprecated:
                    raise RowError(f"nothing tells {operation.name} from another on its route")


def id_prefixes(written: Json, rows: dict[str, Json]) -> Json:
    prefixes = written.get("id_prefixes", {})
    if wrong := [it for it in prefixes.values() if it not in rows]:
        raise RowError(f"{wrong} have no rows")
    return prefixes


def describe(name: str, written: Json, rows: dict[str, Json]) -> Json:
    own = [it for it in rows.values() if it["delete"]["service"] == name]
    entries = effects(name, written, rows, [it for it in own if not it.get("is_checked")])
    if protocol(name).startswith("rest"):
        add_routes(name, entries)
    head = {
        "name": name,
        "prefix": iam_prefix(name),
        "protocol": protocol(name),
        "target": service(name).metadata.get("targetPrefix"),
        "version": service(name).api_version,
        "id_prefixes": id_prefixes(written, rows),
    }
    operations = {
        call: compact({it: entries[call].get(it) for it in MEMBERS}) for call in sorted(entries)
    }
    return compact(head) | {"operations": operations}


def is_same_api(one: Json, other: Json) -> bool:
    """Whether nothing in a request shows which it is for, as with RDS and Neptune."""
    is_alike = all(one.get(it) == other.get(it) for it in ("protocol", "target", "version"))
    return is_alike and not one["protocol"].startswith("rest")


def table(written: Json, rows: dict[str, Json]) -> Json:
    """By signing name, the services that sign with it: first those with checked rows, or any."""
    checked = {it["delete"]["service"] for it in rows.values() if it.get("is_checked")}
    known = {it["delete"]["service"] for it in rows.values()}
    names = {*SESSION.get_available_services(), *written}
    found = defaultdict[str, list[Json]](list)
    for name in sorted(names, key=lambda it: (it not in checked, it not in known, it)):
        try:
            described = describe(name, written.get(name, {}), rows)
        except RowError as error:
            raise RowError(f"{name}: {error}") from error
        earlier, own = found[service(name).signing_name], described["operations"]
        for first in [it for it in earlier if is_same_api(it, described)][:1]:
            own |= {call: it for call, it in first["operations"].items() if call in own}
        earlier.append(described)
    return found
