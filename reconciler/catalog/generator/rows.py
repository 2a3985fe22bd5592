"""Expands the short forms of a row, and holds it to the API's model."""

from collections.abc import Iterator
from copy import deepcopy

from models import TAG_MEMBERS, Models, RowError, fields, reachable
from sources import Json, service

# Without a page size, EC2 refuses some lists in a large account.
EC2_PAGE = 500
RELATIONS = ("inside", "used_by", "named_after", "provisioned")
TRAITS = (
    "holds_data",
    "has_snapshots",
    "log_groups",
    "owns_namesakes",
    "owns_detached_interfaces",
    "is_made_on_demand",
    "can_be_restored",
    "part_of",
    "runs_code",
)
# The keys whose values are expressions, or maps of them.
EXPRESSIONS = (
    *("pick", "when", "refused", "id", "own_arn", "unique", "created", "tags", "note", "facts"),
    *("gone", "deleting", "busy", "implicit", "protected", "in_use", "interface", "uses"),
    *("going", "other_is_part_of", "lingering", "date"),
)


def strings(value: Json) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def expressions(part: Json) -> Iterator[str]:
    if isinstance(part, list):
        for item in part:
            yield from expressions(item)
    for key, value in part.items() if isinstance(part, dict) else ():
        if key == "input":
            yield from (it[1:] for it in strings(value) if it.startswith("$"))
        elif key == "scheduled":
            yield from strings([value["when"], value.get("date")])
        else:
            yield from strings(value) if key in EXPRESSIONS else expressions(value)


def calls(part: Json) -> Iterator[Json]:
    if isinstance(part, dict) and "call" in part:
        yield part
    elif isinstance(part, dict | list):
        for item in part.values() if isinstance(part, dict) else part:
            yield from calls(item)


def unshare(value: Json) -> Json:
    """A copy in which nothing is shared, as YAML's aliases are."""
    if isinstance(value, dict):
        return {key: unshare(it) for key, it in value.items() if it is not None}
    return [unshare(it) for it in value] if isinstance(value, list) else value


def expand_filter(name: str, call: Json) -> None:
    """Turns EC2's `filter` into input, and asks EC2 for pages unless the call names its items."""
    filters = [{"Name": key, "Values": [it]} for key, it in call.pop("filter", {}).items()]
    if name != "ec2" or not call["call"].startswith("Describe"):
        return
    members = service(name).operation_model(call["call"]).input_shape.members
    given = call.setdefault("input", {})
    names_items = any(key.endswith(("Ids", "Names")) and key != "OwnerIds" for key in given)
    if filters:
        given["Filters" if "Filters" in members else "Filter"] = filters
    if "MaxResults" in members and not names_items:
        given["MaxResults"] = min(EC2_PAGE, members["MaxResults"].metadata.get("max", EC2_PAGE))


def expand(row: Json, others: dict[str, Json]) -> Json:
    row = unshare(row)
    for key in ("name", "physical", "arn"):
        if isinstance(row.get(key), str):
            row[key] = [row[key]]
    if row.get("list") == "same":
        row["list"] = {key: it for key, it in deepcopy(row["read"]).items() if key != "filter"}
        row["list"]["in_full"] = True
    if listing := row.get("list"):
        has_pairs = ".[" in listing["pick"]
        is_full = listing.pop("in_full", False)
        row["lists_dates"] = has_pairs or (is_full and "created" in row)
        if "within" in listing:
            row["listed_within"] = listing.pop("within")
    for relation in RELATIONS:
        for kind, search in row.pop(relation, {}).items():
            if where := search.pop("where", None):
                read = others[kind]["read"]
                search |= {"call": read["call"], "pick": f"{read['pick']} | [?{where}]"}
                search |= {"input": dict(read.get("input", {})), "service": others[kind]["service"]}
            only_marked = search.pop("only_marked", False)
            relative = {"type": kind, "relation": relation, "only_marked": only_marked}
            row.setdefault("relatives", []).append(relative | {"search": search})
    return row


def register(row: Json, models: Models) -> None:
    """Gives each call its service, and has the models keep what the row needs."""
    read = set().union(*(fields(it) for it in expressions(row)))
    known, default = set(row.get("with", {})), row.pop("service")
    for call in calls(row):
        name = call.setdefault("service", default)
        expand_filter(name, call)
        models.add(name, call, read | (TAG_MEMBERS if "tags" in row else set()))
        known |= reachable(service(name).operation_model(call["call"]).output_shape)
    if unknown := read - known:
        raise RowError(f"no reply has {sorted(unknown)}")


def take_traits(row: Json) -> Json:
    """Moves out of a checked row what the planner needs, and adds what follows from the rest."""
    if not {"unique", "created", "tags"} & set(row):
        raise RowError("without `unique`, `created` or `tags`, nothing tells it from a namesake")
    if "part_of" in row and row["part_of"] not in row.get("uses", {}):
        raise RowError("its `uses` must name what it is `part_of`")
    if "protected" in row and "unprotect" not in row:
        raise RowError("what can be `protected` needs `unprotect`")
    traits = {key: row.pop(key) for key in TRAITS if key in row}
    follows = {"is_checked": True, "has_links": "links" in row, "can_be_busy": "busy" in row}
    follows["name_is_certain"] = row.pop("name_is_certain", False)
    return traits | {key: it for key, it in follows.items() if it}
