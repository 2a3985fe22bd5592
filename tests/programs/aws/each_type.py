"""Makes, describes, changes and deletes one resource of each type in the tables under each_type/.

create NAME         makes them, untagged, and prints their addresses by type
describe FILE       prints each resource in FILE with its tags, without request ids or clocks
change FILE         changes each
delete FILE         deletes each, in reverse order
intrude NAME FILE   repeats each create that takes a unique name, then tries each change, then each
                    delete in reverse order, and prints by type "ok" or the error's code
"""

import io
import json
import re
import sys
import time
import zipfile
import zlib
from datetime import datetime
from functools import cache
from pathlib import Path

import boto3
import jmespath
import yaml
from botocore.config import Config
from botocore.exceptions import ClientError

TABLES = Path(__file__).with_suffix("")
SERVICES = yaml.safe_load((TABLES / "services.yaml").read_text())
TYPES = yaml.safe_load("".join(it.read_text() for it in sorted(TABLES.glob("[0-9]-*.yaml"))))
for key, instead in yaml.safe_load((TABLES / "lacking.yaml").read_text()).items():
    TYPES[key] |= instead
# A delete first undoes the change, which may not have been made.
NOT_CHANGED = {"Gateway.NotAttached", "InvalidVpnGatewayAttachment.NotFound", "NoSuchEntity"}
# Reads that fail for as long as a setting is absent.
UNSET = {
    "get_bucket_tagging": "NoSuchTagSet",
    "get_layer_version_policy": "ResourceNotFoundException",
}
CLOCK = re.compile(r"(Time|Timestamp|Date|Modified)$")


@cache
def client(service):
    return boto3.client(service, config=Config(retries={"total_max_attempts": 1}))


@cache
def constant(name):
    if name == "account":
        return client("sts").get_caller_identity()["Account"]
    if name == "region":
        return client("ec2").meta.region_name
    if name == "image":
        linux = [{"Name": "name", "Values": ["al2023-ami-2023*-x86_64", "amzn2-ami-hvm*"]}]
        images = client("ec2").describe_images(Owners=["amazon"], Filters=linux)["Images"]
        return max(images, key=lambda it: it["Name"])["ImageId"]
    assert name == "zip", name
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("index.py", "def handle(event, context): pass")
    return packed.getvalue()


def merge(base, over):
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {key: merge(base.get(key), value) for key, value in over.items()}


def steps(calls):
    return [(calls, {})] if isinstance(calls, str) else [(k, v or {}) for k, v in calls.items()]


def stable(value):
    if isinstance(value, list):
        return [stable(it) for it in value]
    if not isinstance(value, dict):
        return value
    return {
        key: stable(it)
        for key, it in value.items()
        if key != "ResponseMetadata" and not isinstance(it, datetime) and not CLOCK.search(key)
    }


class Resource:
    def __init__(self, key, made):
        self.key, self.made, self.row = key, made, TYPES[key]
        self.type, _, self.helper = f"AWS::{key}".partition("/")
        self.service = SERVICES[key.split("::")[0]]
        self.client = client(self.row.get("client", self.service["client"]))

    @property
    def address(self):
        address = self.made.setdefault(self.type, {})
        return address.setdefault(self.helper, {}) if self.helper else address

    def look_up(self, reference):
        if reference[0].isupper():
            suffix, _, field = reference.partition(".")
            [key] = [it for it in TYPES if f"::{it}".endswith(f"::{suffix}")]
            return Resource(key, self.made).address[field or "id"]
        if reference == "etag":
            return self.call(*steps(self.row["describe"])[0])["ETag"]
        if reference == "now":
            return int(time.time() * 1000)
        if reference == "octet":
            return zlib.crc32(self.address["name"].encode()) % 254 + 1
        return self.address.get(reference) or constant(reference)

    def fill(self, value):
        if isinstance(value, dict):
            return {key: self.fill(it) for key, it in value.items()}
        if isinstance(value, list):
            return [self.fill(it) for it in value]
        if not isinstance(value, str):
            return value
        if whole := re.fullmatch(r"<([^>]+)>", value):
            return self.look_up(whole[1])
        return re.sub(r"<([^>]+)>", lambda it: str(self.look_up(it[1])), value)

    def inputs(self, operation, given, offered):
        """Adds to `given` what the operation takes of `offered`, under its name or its plural."""
        meta = self.client.meta
        shape = meta.service_model.operation_model(meta.method_to_api_mapping[operation])
        takes = shape.input_shape.members
        plural = {f"{k}s": [v] for k, v in offered.items() if f"{k}s" in takes and k not in takes}
        return self.fill(merge(plural | {k: v for k, v in offered.items() if k in takes}, given))

    def call(self, operation, given, offered=None):
        offered = self.row.get("at", {}) if offered is None else offered
        return getattr(self.client, operation)(**self.inputs(operation, given, offered))

    def wait(self, moment):
        if moment in self.row:
            inputs = self.inputs(*steps(self.row["describe"])[0], self.row.get("at", {}))
            waiter = self.client.get_waiter(self.row[moment])
            waiter.wait(**inputs, WaiterConfig={"Delay": 1, "MaxAttempts": 3600})

    def send_create(self, different):
        [(operation, given)] = steps(self.row["create"])
        at = self.row.get("at", {})
        chosen = {k: v for k, v in at.items() if not re.search("<(id|arn|etag)>", str(v))}
        return self.call(operation, merge(given, different), chosen)

    def create(self, name):
        self.address["name"] = name
        reply = self.send_create({})
        for field, pick in self.row.get("keep", {}).items():
            self.address[field] = self.fill(pick) if "<" in pick else jmespath.search(pick, reply)
            assert self.address[field], f"{self.key} has no {field}: {reply}"
        if self.key == "Route53::HostedZone":
            self.address["id"] = self.address["id"].removeprefix("/hostedzone/")
        self.wait("ready")
        for step in steps(self.row.get("then", {})):
            self.call(*step)

    def again(self, name):
        theirs, self.address["name"] = self.address["name"], name
        try:
            self.send_create(self.row["again"])
        finally:
            self.address["name"] = theirs

    def describe(self):
        tags = (
            self.service.get("tags", {}) if "arn" in self.address or "::EC2::" in self.type else {}
        )
        calls = steps(self.row["describe"]) + steps(tags)
        return {operation: self.read(operation, given) for operation, given in calls}

    def read(self, operation, given):
        try:
            return stable(self.call(operation, given))
        except ClientError as error:
            if error.response["Error"]["Code"] != UNSET.get(operation):
                raise
            return None

    def change(self):
        [(operation, given)] = steps(self.row["change"])
        settings = steps(self.row["create"])[0][1] if self.row.get("whole") else {}
        self.call(operation, given, settings | self.row.get("at", {}))

    def send_delete(self):
        self.call(*steps(self.row["delete"])[0])

    def delete(self):
        for step in steps(self.row.get("first", {})):
            try:
                self.call(*step)
            except ClientError as error:
                if error.response["Error"]["Code"] not in NOT_CHANGED:
                    raise
            self.wait("ready")
        self.send_delete()
        self.wait("gone")


def having(verb, made):
    return [Resource(key, made) for key, row in TYPES.items() if row.get(verb) is not None]


def load(file):
    return json.loads(Path(file).read_text())


def create(name):
    made = {}
    for resource in having("create", made):
        resource.create(name)
    return made


def describe(file):
    return {it.type: it.describe() for it in having("describe", load(file)) if not it.helper}


def change(file):
    for resource in having("change", load(file)):
        resource.change()


def delete(file):
    for resource in reversed(having("delete", load(file))):
        resource.delete()


def intrude(name, file):
    made, outcomes = load(file), {}

    def attempt(resource, verb, action, *arguments):
        try:
            action(*arguments)
            outcome = "ok"
        except ClientError as error:
            outcome = error.response["Error"]["Code"]
        outcomes.setdefault(resource.type, {})[verb] = outcome

    for resource in having("again", made):
        attempt(resource, "create", resource.again, name)
    for resource in having("change", made):
        attempt(resource, "change", resource.change)
    for resource in reversed(having("delete", made)):
        if not resource.helper:
            attempt(resource, "delete", resource.send_delete)
    return outcomes


if __name__ == "__main__":
    commands = {it.__name__: it for it in (create, describe, change, delete, intrude)}
    if (result := commands[sys.argv[1]](*sys.argv[2:])) is not None:
        print(json.dumps(result, indent=1, sort_keys=True))
