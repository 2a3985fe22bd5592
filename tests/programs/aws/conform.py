"""The tracked half of `cargo lab conform`: the gateway's passages, and one of each checked type.

plan        prints what it would create
check NAME  creates it all and prints what holds. The run that it is a step of deletes everything
"""

import io
import sys
import time
import urllib.request
from collections import defaultdict

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from each_type import TYPES, client, constant, having

BILLED_BY_TIME = """EC2::EIP EC2::Instance EC2::NatGateway EC2::VPNConnection EC2::Volume ECS::Task
EKS::Cluster EKS::Nodegroup ElastiCache::CacheCluster ElastiCache::ReplicationGroup KMS::Key
ElasticLoadBalancingV2::LoadBalancer Kinesis::Stream OpenSearchService::Domain RDS::DBCluster
RDS::DBInstance Route53::HealthCheck Route53::HostedZone SecretsManager::Secret"""
SECONDS_FOR_A_NEW_ROLE = 30


def plan():
    by_service = defaultdict(dict)
    for key in TYPES:
        service, _, name = key.partition("/")[0].partition("::")
        by_service[service][name + "*" * (f"{service}::{name}" in BILLED_BY_TIME.split())] = None
    for service, names in sorted(by_service.items()):
        print(f"  {service}: {', '.join(names)}")


def create(resource, name):
    """A service refuses a new role until IAM has spread it."""
    deadline = time.monotonic() + SECONDS_FOR_A_NEW_ROLE
    while True:
        try:
            return resource.create(name)
        except ClientError as error:
            if "assume" not in str(error).lower() or time.monotonic() > deadline:
                raise
            time.sleep(3)


def round_trip(resource, name):
    create(resource, name)
    if not resource.helper:
        assert "quittance:" not in str(resource.describe()), "the command can see the marks"


def transfers(name):
    s3, data = client("s3"), bytes(range(256)) * (9 << 12)
    s3.upload_fileobj(io.BytesIO(data), name, "in parts/+é")
    assert s3.get_object(Bucket=name, Key="in parts/+é")["Body"].read() == data


def presigned_urls(name):
    client("s3").put_object(Bucket=name, Key="a", Body=b"a")
    for version in ("s3v4", None):
        s3 = boto3.client("s3", config=Config(signature_version=version))
        url = s3.generate_presigned_url("get_object", {"Bucket": name, "Key": "a"})
        assert urllib.request.urlopen(url).read() == b"a"


def conditions(name):
    s3, at = client("s3"), {"Bucket": name, "Key": "a"}
    upload = {"UploadId": s3.create_multipart_upload(**at)["UploadId"]}
    part = s3.upload_part(**at, **upload, PartNumber=1, Body=b"b")
    parts = {"MultipartUpload": {"Parts": [{"PartNumber": 1, "ETag": part["ETag"]}]}}
    s3.put_object(Bucket=name, Key="b", Body=b"b")
    for call, inputs in [
        (s3.put_object, {"Body": b"b"}),
        (s3.copy_object, {"CopySource": f"{name}/b"}),
        (s3.complete_multipart_upload, upload | parts),
    ]:
        try:
            call(**at, **inputs, IfNoneMatch="*")
        except ClientError as error:
            assert error.response["ResponseMetadata"]["HTTPStatusCode"] == 412, error
    assert s3.get_object(**at)["Body"].read() == b"a"


def check(name):
    made, checks = {}, []
    for resource in having("create", made):
        checks.append((f"{resource.key} is created and read", round_trip, resource, name))
    # The emulator would never release an interface that had been attached to an instance.
    for resource in having("change", made):
        if resource.key != "EC2::NetworkInterface":
            checks.append((f"{resource.key} is changed", resource.change))
    bucket = f"{name}-{constant('account')}"
    checks += [
        ("A transfer in parts is signed again", transfers, bucket),
        ("A presigned URL works for the command", presigned_urls, bucket),
        ("An upload with If-None-Match replaces nothing", conditions, bucket),
    ]
    broken = 0
    for what, action, *arguments in checks:
        try:
            action(*arguments)
            print(f"holds: {what}", flush=True)
        except (AssertionError, BotoCoreError, ClientError, KeyError, OSError) as error:
            broken += 1
            print(f"DOES NOT HOLD: {what}: {error!r}", flush=True)
    print(f"{len(checks) - broken} of {len(checks)} checks through the gateway hold")
    sys.exit(1 if broken else 0)


{"plan": plan, "check": check}[sys.argv[1]](*sys.argv[2:])
