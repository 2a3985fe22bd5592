"""Builds the catalog's data from the checked rows and from pinned public packages.

Usage: generate.py [FOLDER]. It writes to ../data by default, and needs the lab's `catalog` group.
"""

import json
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import endpoints
import traffic
import yaml
from derive import derive
from models import Models, RowError
from rows import expand, register, take_traits, unshare
from sources import Json, registry

CATALOG = Path(__file__).resolve().parent.parent


def load(path: Path) -> Json:
    return yaml.safe_load(path.read_text(encoding="utf-8"))


def load_all(folder: str) -> Json:
    paths = sorted(CATALOG.glob(f"{folder}/*.yaml"))
    return {key: it for path in paths for key, it in load(path).items()}


def write(path: Path, table: Json) -> None:
    """One entry to a line, so that a change shows as a change of few lines."""
    lines = (
        f"{json.dumps(key)}:{json.dumps(table[key], separators=(',', ':'))}"
        for key in sorted(table)
    )
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def listed_traits() -> Json:
    listed, traits = load(CATALOG / "traits.yaml"), dict[str, Json]()
    for kind, patterns in listed.pop("log_groups").items():
        traits[kind] = {"log_groups": patterns}
    for trait, by_service in listed.items():
        for namespace, names in by_service.items():
            for name in names.split():
                traits.setdefault(f"AWS::{namespace}::{name}", {})[trait] = True
    return traits


def main(folder: Path) -> None:
    models, traits, checked, written = Models(), listed_traits(), {}, load_all("checked")
    calls = unshare(load(CATALOG / "calls.yaml"))
    try:
        for name, row in written.items():
            checked[name] = {"type": name, "is_checked": True} | expand(row, written)
            traits[name] = traits.get(name, {}) | take_traits(checked[name])
            register(checked[name], models)
        for name in calls:
            register({"service": calls[name]["service"], "named": calls[name]}, models)
    except RowError as error:
        sys.exit(f"{name}: {error}")
    generated = {}
    for kind, schema in registry().items():
        if kind not in checked and (row := unshare(derive(kind, schema))):
            register(row, models)
            generated[kind] = {"type": kind} | row
    try:
        requests = traffic.table(load_all("requests"), checked | generated)
    except RowError as error:
        sys.exit(str(error))
    services = models.services()
    with ProcessPoolExecutor() as pool:
        hosts = dict(zip(services, pool.map(endpoints.exceptions, services), strict=True))
    tables = {"checked": checked, "generated": generated, "traits": traits, "calls": calls}
    tables |= {"services": services, "operations": models.operations(), "requests": requests}
    tables |= {"endpoints": hosts, "partitions": endpoints.partitions()}
    for table, entries in tables.items():
        write(folder / f"{table}.json", entries)
    print(
        f"{len(checked)} checked and {len(generated)} generated rows, in {len(services)} services"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else CATALOG / "data")
