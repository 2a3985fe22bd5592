"""Guesses which calls read and delete a type, and how their inputs follow from its properties."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from sources import Json, iam_action, iam_prefix, registry, service, services, squash

DELETES = "Delete|Deregister|Terminate|Remove|Disassociate|Detach|Cancel|Release|Revoke|Deprovision"
READS = ("Get", "Describe", "BatchGet", "BatchDescribe", "List", "Search")
ID_ENDINGS = ("identifier", "id", "arn", "name")


def words(name: str) -> list[str]:
    return [singular(it.lower()) for it in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)]


def singular(word: str) -> str:
    return re.sub(
        r"ies$", "y", re.sub(r"(?<=ss)es$|(?<=alias)es$|(?<![sue])s$|(?<!i)(?<=e)s$", "", word)
    )


def noun(name: str) -> str:
    return "".join(words(re.sub(r"V\d$", "", name)))


@cache
def by_prefix() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name in services():
        found.setdefault(iam_prefix(name), []).append(name)
    return found


@dataclass(frozen=True)
class Type:
    kind: str
    schema: Json

    @property
    def namespace(self) -> str:
        return squash(self.kind.split("::")[1])

    @property
    def noun(self) -> str:
        return noun(self.kind.split("::")[2])

    def names(self, key: str) -> list[str]:
        """The top-level properties in one of the schema's lists."""
        return [it.split("/")[2] for it in self.schema.get(key, []) if it.count("/") == 2]

    def permissions(self, handler: str) -> list[str]:
        return list(self.schema.get("handlers", {}).get(handler, {}).get("permissions", []))

    def services(self) -> list[str]:
        """The services that may have the type, the likeliest first."""
        prefixes = {it.split(":")[0].lower() for it in self.permissions("delete")}
        named = [it for it in services() if self.is_called_after(it)]
        used = [it for prefix in sorted(prefixes) for it in by_prefix().get(prefix, [])]
        return list(dict.fromkeys(named + used))

    def is_called_after(self, name: str) -> bool:
        return self.namespace in (squash(name), squash(service(name).service_id))


def usable(name: str, operation: str) -> Any:
    """The operation's model, if the client can send it."""
    model = service(name).operation_model(operation)
    has_host_label = "{" in (model.endpoint or {}).get("hostPrefix", "")
    is_plain = not (has_host_label or model.has_streaming_output or model.has_event_stream_output)
    return model if is_plain and model.input_shape and iam_action(name, operation) else None


def deletions(of: Type) -> Iterator[tuple[str, Any, str]]:
    """Each service and call that may delete the type, and the call's noun, the likeliest first."""
    permitted = {it.lower() for it in of.permissions("delete")}
    ranked = list[tuple[tuple[int, int, int], str, Any, str]]()
    for order, name in enumerate(of.services()):
        for operation in service(name).operation_names:
            match = re.fullmatch(rf"(?:Batch)?(?:{DELETES})([A-Z].*)", operation)
            if not match or not (model := usable(name, operation)):
                continue
            subject = noun(match[1])
            is_permitted = (iam_action(name, operation) or "").lower() in permitted
            is_alike = subject.endswith(of.noun) or of.noun.endswith(subject)
            if subject == of.noun and (is_permitted or of.is_called_after(name)):
                ranked.append(((0, order, not is_permitted), name, model, subject))
            elif is_permitted and is_alike and not is_another_type(of, subject):
                distance = abs(len(subject) - len(of.noun))
                ranked.append(((1, order, distance), name, model, subject))
    for _, name, model, subject in sorted(ranked, key=lambda it: it[0]):
        yield name, model, subject


@cache
def nouns_of(namespace: str) -> set[str]:
    types = [Type(kind, schema) for kind, schema in registry().items()]
    return {it.noun for it in types if it.namespace == namespace}


def is_another_type(of: Type, subject: str) -> bool:
    """A handler may also delete neighbours, whose calls must not be taken for the type's own."""
    return subject in nouns_of(of.namespace) and not of.noun.endswith(subject)


def reads(of: Type, name: str, subject: str) -> Iterator[Any]:
    """The calls that may read what the call with the noun `subject` deletes."""
    subjects = [subject + it for it in ("", "detail", "summary", "configuration", "attribute")]
    subjects += [subject + "metadata", subject + "status", of.noun]
    for wanted in dict.fromkeys(subjects):
        for verb in READS:
            for operation in service(name).operation_names:
                if operation.startswith(verb) and noun(operation[len(verb) :]) == wanted:
                    model = usable(name, operation)
                    if model and model.output_shape:
                        yield model


def stem(member: str, nouns: tuple[str, ...]) -> tuple[str, str]:
    """Splits a name into what it identifies, which is empty for the type itself, and how."""
    name = noun(member)
    ending = next((it for it in ID_ENDINGS if name.endswith(it)), "")
    subject = name.removesuffix(ending)
    is_own = subject in ("", "resource") or any(it.endswith(subject) for it in nouns)
    return ("" if is_own or any(subject.endswith(it) for it in nouns) else subject, ending)


def counterpart(member: str, names: list[str], nouns: tuple[str, ...]) -> str | None:
    """The one of `names` that means the same as `member`."""
    subject, ending = stem(member, nouns)

    def is_loosely(name: str) -> bool:
        other, other_ending = stem(name, nouns)
        alike = other == subject or (other and subject and (other in subject or subject in other))
        return bool(alike) and (
            ending == other_ending or bool({"", "identifier"} & {ending, other_ending})
        )

    exact = [it for it in names if noun(it) == noun(member)]
    close = [it for it in names if stem(it, nouns) == (subject, ending)]
    return next(iter(exact + close + [it for it in names if is_loosely(it)]), None)
