"""Builds a shop's infrastructure with boto3 and checks it. Leaves nearly all of it behind."""

import io
import json
import os
import time
import zipfile
from functools import cache

import boto3
import pytest
from botocore.exceptions import ClientError

NAME = os.environ.get("NAME", "shop")
TAGS = {"team": "checkout", "stage": "test"}
PAIRS = [{"Key": key, "Value": value} for key, value in TAGS.items()]

client = cache(boto3.client)


def as_dict(pairs):
    return {it["Key"]: it["Value"] for it in pairs}


def allow(**statement):
    return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]})


def error_of(call, **inputs):
    with pytest.raises(ClientError) as caught:
        call(**inputs)
    return caught.value.response["Error"]["Code"]


@pytest.fixture(scope="module")
def queue():
    url = client("sqs").create_queue(QueueName=f"{NAME}-orders", tags=TAGS)["QueueUrl"]
    reply = client("sqs").get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])
    return {"url": url, "arn": reply["Attributes"]["QueueArn"]}


@pytest.fixture(scope="module")
def role():
    trust = allow(Action="sts:AssumeRole", Principal={"Service": "lambda.amazonaws.com"})
    inputs = {"RoleName": f"{NAME}-worker", "AssumeRolePolicyDocument": trust, "Tags": PAIRS}
    return client("iam").create_role(**inputs)["Role"]


def test_network():
    ec2 = client("ec2")
    tagged = [{"ResourceType": "vpc", "Tags": PAIRS}]
    vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16", TagSpecifications=tagged)["Vpc"]["VpcId"]
    ec2.get_waiter("vpc_available").wait(VpcIds=[vpc])
    ec2.modify_vpc_attribute(VpcId=vpc, EnableDnsHostnames={"Value": True})
    subnet = ec2.create_subnet(VpcId=vpc, CidrBlock="10.0.0.0/24")["Subnet"]["SubnetId"]
    ec2.create_tags(Resources=[subnet], Tags=[{"Key": "Name", "Value": NAME}])
    gateway = ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]
    ec2.attach_internet_gateway(InternetGatewayId=gateway, VpcId=vpc)
    routes = ec2.create_route_table(VpcId=vpc)["RouteTable"]["RouteTableId"]
    ec2.create_route(RouteTableId=routes, DestinationCidrBlock="0.0.0.0/0", GatewayId=gateway)
    ec2.associate_route_table(RouteTableId=routes, SubnetId=subnet)
    group = ec2.create_security_group(VpcId=vpc, GroupName=NAME, Description="web")["GroupId"]
    https = {"IpProtocol": "tcp", "FromPort": 443, "ToPort": 443}
    rule = {**https, "IpRanges": [{"CidrIp": "10.0.0.0/8"}]}
    ec2.authorize_security_group_ingress(GroupId=group, IpPermissions=[rule])

    assert as_dict(ec2.describe_vpcs(VpcIds=[vpc])["Vpcs"][0]["Tags"]) == TAGS
    assert as_dict(ec2.describe_subnets(SubnetIds=[subnet])["Subnets"][0]["Tags"]) == {"Name": NAME}
    [table] = ec2.describe_route_tables(RouteTableIds=[routes])["RouteTables"]
    assert gateway in [it.get("GatewayId") for it in table["Routes"]]
    assert not table.get("Tags")


def test_bucket():
    s3, account = client("s3"), client("sts").get_caller_identity()["Account"]
    bucket, region = f"{NAME}-receipts-{account}", s3.meta.region_name
    place = {"CreateBucketConfiguration": {"LocationConstraint": region}}
    s3.create_bucket(Bucket=bucket, **({} if region == "us-east-1" else place))
    s3.put_bucket_tagging(Bucket=bucket, Tagging={"TagSet": PAIRS})
    for key in ("2026/1.txt", "2026/2 + 3.txt"):
        s3.put_object(Bucket=bucket, Key=key, Body=key.encode())
        assert s3.get_object(Bucket=bucket, Key=key)["Body"].read() == key.encode()
    assert as_dict(s3.get_bucket_tagging(Bucket=bucket)["TagSet"]) == TAGS


def test_table():
    dynamodb, name = client("dynamodb"), f"{NAME}-carts"
    table = dynamodb.create_table(
        TableName=name,
        BillingMode="PAY_PER_REQUEST",
        AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
        KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
        Tags=PAIRS,
    )["TableDescription"]
    dynamodb.get_waiter("table_exists").wait(TableName=name)
    for cart in ("a", "b"):
        dynamodb.put_item(TableName=name, Item={"id": {"S": cart}})
    assert dynamodb.scan(TableName=name, ConsistentRead=True)["Count"] == 2
    assert as_dict(dynamodb.list_tags_of_resource(ResourceArn=table["TableArn"])["Tags"]) == TAGS


def test_queue(queue):
    sqs = client("sqs")
    sqs.set_queue_attributes(QueueUrl=queue["url"], Attributes={"VisibilityTimeout": "60"})
    sqs.send_message(QueueUrl=queue["url"], MessageBody="order 1")
    [message] = sqs.receive_message(QueueUrl=queue["url"], WaitTimeSeconds=5)["Messages"]
    assert message["Body"] == "order 1"
    assert sqs.list_queue_tags(QueueUrl=queue["url"])["Tags"] == TAGS


def test_topic(queue):
    sns = client("sns")
    topic = sns.create_topic(Name=f"{NAME}-news", Tags=PAIRS)["TopicArn"]
    sns.subscribe(TopicArn=topic, Protocol="sqs", Endpoint=queue["arn"])
    assert as_dict(sns.list_tags_for_resource(ResourceArn=topic)["Tags"]) == TAGS


def test_role(role):
    iam, name = client("iam"), role["RoleName"]
    logging = allow(Action="logs:PutLogEvents", Resource="*")
    iam.put_role_policy(RoleName=name, PolicyName="logs", PolicyDocument=logging)
    reading = allow(Action="dynamodb:GetItem", Resource="*")
    policy = iam.create_policy(PolicyName=f"{NAME}-read", PolicyDocument=reading)["Policy"]
    iam.attach_role_policy(RoleName=name, PolicyArn=policy["Arn"])
    assert as_dict(iam.list_role_tags(RoleName=name)["Tags"]) == TAGS

    trust = json.dumps(role["AssumeRolePolicyDocument"])
    again = error_of(iam.create_role, RoleName=name, AssumeRolePolicyDocument=trust)
    assert again == "EntityAlreadyExists"


def test_function(role):
    functions, name = client("lambda"), f"{NAME}-worker"
    client("logs").create_log_group(logGroupName=f"/aws/lambda/{name}")
    client("logs").put_retention_policy(logGroupName=f"/aws/lambda/{name}", retentionInDays=7)
    with zipfile.ZipFile(code := io.BytesIO(), "w") as archive:
        archive.writestr("index.py", "def handle(event, context): return event")
    settings = {"Runtime": "python3.12", "Handler": "index.handle", "Role": role["Arn"]}
    # Lambda cannot assume a role in its first seconds.
    for remaining in reversed(range(10)):
        try:
            made = functions.create_function(
                FunctionName=name, Code={"ZipFile": code.getvalue()}, Tags=TAGS, **settings
            )
            break
        except functions.exceptions.InvalidParameterValueException:
            if not remaining:
                raise
            time.sleep(2)
    assert functions.list_tags(Resource=made["FunctionArn"])["Tags"] == TAGS


def test_settings():
    ssm, name = client("ssm"), f"/{NAME}/currency"
    ssm.put_parameter(Name=name, Type="String", Value="EUR", Tags=PAIRS)
    ssm.put_parameter(Name=name, Type="String", Value="CHF", Overwrite=True)
    assert ssm.get_parameter(Name=name)["Parameter"]["Value"] == "CHF"
    tags = ssm.list_tags_for_resource(ResourceType="Parameter", ResourceId=name)["TagList"]
    assert as_dict(tags) == TAGS


def test_secret():
    key = client("kms").create_key(Description=NAME)["KeyMetadata"]["KeyId"]
    client("kms").create_alias(AliasName=f"alias/{NAME}", TargetKeyId=key)
    secrets = client("secretsmanager")
    arn = secrets.create_secret(Name=f"{NAME}/api", SecretString="one", KmsKeyId=key)["ARN"]
    secrets.put_secret_value(SecretId=arn, SecretString="two")
    assert secrets.get_secret_value(SecretId=arn)["SecretString"] == "two"
    assert not client("kms").list_resource_tags(KeyId=key)["Tags"]


def test_monitoring(queue):
    events, rule = client("events"), f"{NAME}-paid"
    events.put_rule(Name=rule, EventPattern=json.dumps({"source": [NAME]}))
    added = events.put_targets(Rule=rule, Targets=[{"Id": "orders", "Arn": queue["arn"]}])
    assert added["FailedEntryCount"] == 0
    client("cloudwatch").put_metric_alarm(
        AlarmName=f"{NAME}-backlog",
        Namespace="AWS/SQS",
        MetricName="ApproximateNumberOfMessagesVisible",
        Dimensions=[{"Name": "QueueName", "Value": f"{NAME}-orders"}],
        Statistic="Maximum",
        Period=60,
        EvaluationPeriods=1,
        Threshold=100,
        ComparisonOperator="GreaterThanThreshold",
    )
    assert client("cloudwatch").describe_alarms(AlarmNames=[f"{NAME}-backlog"])["MetricAlarms"]


def test_repository_and_stream():
    ecr = client("ecr")
    arn = ecr.create_repository(repositoryName=NAME, tags=PAIRS)["repository"]["repositoryArn"]
    assert as_dict(ecr.list_tags_for_resource(resourceArn=arn)["tags"]) == TAGS
    client("kinesis").create_stream(StreamName=f"{NAME}-clicks", ShardCount=1)


def test_scratch_resources_are_deleted():
    ssm, name = client("ssm"), f"/{NAME}/scratch"
    ssm.put_parameter(Name=name, Type="String", Value="x")
    ssm.delete_parameter(Name=name)
    assert error_of(ssm.get_parameter, Name=name) == "ParameterNotFound"
    topic = client("sns").create_topic(Name=f"{NAME}-scratch")["TopicArn"]
    client("sns").delete_topic(TopicArn=topic)
