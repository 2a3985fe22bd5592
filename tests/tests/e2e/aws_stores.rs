//! A tracked command's data calls, to its own stores and to other people's.

use quittance_lab::Sandbox;
use serde_json::json;

use crate::aws_gateway::boto3;
use crate::aws_tools::TOFU;
use crate::world::*;

const STORES: &str = "s3, db, sqs, theirs = c('s3'), c('dynamodb'), c('sqs'), 'theirs-ACCOUNT'
key, item = {'k': {'S': 'a'}}, {'k': {'S': 'a'}, 'v': {'S': 'new'}}
def fill(name):
    s3.create_bucket(Bucket=name)
    s3.put_object(Bucket=name, Key='a', Body='old')
    table(name)
    db.put_item(TableName=name, Item=key | {'v': {'S': 'old'}})
    s3.create_multipart_upload(Bucket=name, Key='begun')
    sqs.send_message(QueueUrl=sqs.create_queue(QueueName=name)['QueueUrl'], MessageBody='old')
def in_parts(name):
    at = {'Bucket': name, 'Key': 'a'}
    at['UploadId'] = s3.create_multipart_upload(**at)['UploadId']
    part = s3.upload_part(**at, PartNumber=1, Body='new')
    s3.complete_multipart_upload(**at, MultipartUpload={'Parts': [{'PartNumber': 1, 'ETag': part['ETag']}]})
def consume(name):
    url = sqs.get_queue_url(QueueName=name)['QueueUrl']
    message = sqs.receive_message(QueueUrl=url, VisibilityTimeout=0)['Messages'][0]
    sqs.delete_message(QueueUrl=url, ReceiptHandle=message['ReceiptHandle'])
def destroyers(name):
    s3.put_object(Bucket=name, Key='added', Body='new')
    begun = s3.list_multipart_uploads(Bucket=name)['Uploads'][0]['UploadId']
    s3.create_multipart_upload(Bucket=name, Key='begun')
    return [
        lambda: s3.put_object(Bucket=name, Key='a', Body='new', IfMatch=s3.head_object(Bucket=name, Key='a')['ETag']),
        lambda: s3.put_object(Bucket=name, Key='a', Body='new'),
        lambda: s3.copy_object(Bucket=name, Key='a', CopySource=name + '/added'),
        lambda: in_parts(name),
        lambda: s3.put_object_tagging(Bucket=name, Key='a', Tagging={'TagSet': []}),
        lambda: s3.delete_objects(Bucket=name, Delete={'Objects': [{'Key': 'added'}, {'Key': 'a'}]}),
        lambda: s3.delete_object(Bucket=name, Key='added', VersionId='null'),
        lambda: s3.delete_object(Bucket=name, Key='a'),
        lambda: s3.abort_multipart_upload(Bucket=name, Key='begun', UploadId=begun),
        lambda: db.execute_statement(Statement=f'UPDATE \"{name}\" SET v = ' + repr('語' * 3000) + ' WHERE k = ?', Parameters=[key['k']]),
        lambda: db.execute_statement(Statement=f'INSERT INTO \"{name}\" VALUE ' + repr({'k': 'b'})),
        lambda: db.put_item(TableName=name, Item=item),
        lambda: db.update_item(TableName=name, Key=key, UpdateExpression='REMOVE v'),
        lambda: db.execute_statement(Statement=f' delete FROM \"{name}\" WHERE k = ?', Parameters=[key['k']]),
        lambda: db.batch_write_item(RequestItems={name: [{'DeleteRequest': {'Key': key}}]}),
        lambda: db.transact_write_items(TransactItems=[{'Delete': {'TableName': name, 'Key': key}}]),
        lambda: db.delete_item(TableName=name, Key=key),
        lambda: sqs.receive_message(QueueUrl=sqs.get_queue_url(QueueName=name)['QueueUrl'], VisibilityTimeout=0),
        lambda: consume(name),
    ]
";

const UNTOUCHED: &str = "assert s3.get_object(Bucket=theirs, Key='a')['Body'].read() == b'old'
assert db.get_item(TableName=theirs, Key=key)['Item']['v'] == {'S': 'old'}
consume(theirs)";

fn python(code: &str) -> String {
    boto3(&format!("{STORES}{code}"))
}

/// Has a stranger's bucket, table and queue with data in them, and the program as `app.sh`.
fn beside_their_stores(code: &str) -> Sandbox {
    let sandbox = Sandbox::new(&LAB, &BINARIES);
    sandbox.shell(&python("fill(theirs)")).exits(0);
    sandbox.write("app.sh", &python(code));
    sandbox
}

#[test]
fn nothing_is_deleted_or_overwritten_in_a_strangers_store() {
    let sandbox =
        beside_their_stores("for call in destroyers(theirs): refused(call, '--shared AWS::')");
    sandbox.quittance("run -- sh app.sh").exits(0).says("in others' stores");
    sandbox.shell(&python(UNTOUCHED)).exits(0);
}

#[test]
fn a_command_may_add_to_a_strangers_bucket_and_do_as_it_likes_with_what_it_has_added() {
    let sandbox = beside_their_stores(
        "for body in '12': s3.put_object(Bucket=theirs, Key='ours & more', Body=body)
s3.put_object(Bucket=theirs, Key='lock', Body='', IfNoneMatch='*')
refused(lambda: s3.put_object(Bucket=theirs, Key='a', Body='', IfNoneMatch='*'), 'PreconditionFailed')
s3.delete_object(Bucket=theirs, Key='lock')
s3.delete_objects(Bucket=theirs, Delete={'Objects': [{'Key': 'ours & more'}]})
assert s3.list_objects_v2(Bucket=theirs)['KeyCount'] == 1
s3.abort_multipart_upload(Bucket=theirs, Key='b', UploadId=s3.create_multipart_upload(Bucket=theirs, Key='b')['UploadId'])
version = s3.put_object(Bucket='versioned-ACCOUNT', Key='a', Body='')['VersionId']
s3.delete_object(Bucket='versioned-ACCOUNT', Key='a', VersionId=version)
db.execute_statement(Statement=f'SELECT * FROM \"{theirs}\"')",
    );
    let versioned = "s3.create_bucket(Bucket='versioned-ACCOUNT')
s3.put_bucket_versioning(Bucket='versioned-ACCOUNT', VersioningConfiguration={'Status': 'Enabled'})";
    sandbox.shell(&python(versioned)).exits(0);
    sandbox.quittance("run -- sh app.sh").exits(0);
    sandbox.shell(&python(UNTOUCHED)).exits(0);
}

#[test]
fn its_own_stores_and_shared_ones_take_any_call_and_a_missing_one_answers_as_ever() {
    let sandbox = beside_their_stores(
        "refused(lambda: s3.delete_object(Bucket='own-ACCOUNT', Key='a'), 'NoSuchBucket')
refused(lambda: db.delete_item(TableName='own-ACCOUNT', Key=key), 'ResourceNotFound')
fill('own-ACCOUNT')
for call in destroyers('own-ACCOUNT') + destroyers(theirs): call()",
    );
    sandbox.quittance("run --shared '*/theirs-*' -- sh app.sh").exits(0);
    assert_eq!(sandbox.aws.contents().len(), 3, "{:?}", sandbox.aws.contents());
}

#[test]
fn a_member_of_the_commands_stack_is_its_own_store() {
    let sandbox = beside_their_stores(
        "template = 'Resources: {B: {Type: AWS::S3::Bucket, Properties: {BucketName: own-ACCOUNT}}}'
c('cloudformation').create_stack(StackName='app', TemplateBody=template)
c('cloudformation').get_waiter('stack_create_complete').wait(StackName='app', WaiterConfig={'Delay': 1})
s3.put_object(Bucket='own-ACCOUNT', Key='a', Body='')
s3.delete_object(Bucket='own-ACCOUNT', Key='never-there')",
    );
    write_run_file(&sandbox, "quittance.yaml", "", &[&command("app", "sh app.sh", "")]);
    sandbox.quittance("run").exits(0).never_says("others' stores");
    assert!(sandbox.proxy.applied().iter().all(|it| it.header("if-none-match").is_empty()));
}

#[test]
fn opentofu_keeps_its_state_and_lock_in_a_strangers_stores_but_its_provider_overwrites_nothing() {
    let sandbox = beside_their_stores("");
    let locks = json!({
        "TableName": "locks", "BillingMode": "PAY_PER_REQUEST",
        "KeySchema": [{"AttributeName": "LockID", "KeyType": "HASH"}],
        "AttributeDefinitions": [{"AttributeName": "LockID", "AttributeType": "S"}],
    });
    sandbox.aws.json("dynamodb", "CreateTable", &locks);
    sandbox.add_opentofu();
    sandbox.write(
        "main.tf",
        r#"terraform {
  backend "s3" {
    bucket         = "theirs-ACCOUNT"
    key            = "state"
    dynamodb_table = "locks"
    use_lockfile   = true
  }
}
resource "terraform_data" "now" { input = timestamp() }
"#,
    );
    sandbox.write("apply.sh", &format!("tofu init -input=false && {TOFU}"));
    for _ in 0..2 {
        sandbox.quittance("run -- sh apply.sh").exits(0).says("AWS::DynamoDB::Table/locks");
    }
    let object = r#"terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}
resource "aws_s3_object" "it" {
  bucket = "theirs-ACCOUNT"
  key    = "a"
}
"#;
    sandbox.write("object.tf", object);
    sandbox.quittance("run -- sh apply.sh").exits(1).says("AccessDenied");
    sandbox.shell(&python(UNTOUCHED)).exits(0);
}

#[test]
fn a_call_to_a_store_that_is_not_there_is_not_named_in_the_verdict() {
    let call = "refused(lambda: db.delete_item(TableName='none', Key=key), 'ResourceNotFound')";
    beside_their_stores(call).quittance("run -- sh app.sh").exits(0).never_says("not seen");
}

#[test]
fn a_presigned_url_only_serves_its_own_request_and_version_2_is_signed_again() {
    let sandbox = beside_their_stores(
        "import urllib.request as web
signing = lambda version: c('s3', config=botocore.config.Config(signature_version=version))
at = {'Bucket': 'own-ACCOUNT', 'Key': 'a b/+é~'}
s3.create_bucket(Bucket=at['Bucket'])
signing('s3').put_object(**at, Body='old')
url = signing('s3v4').generate_presigned_url('put_object', at | {'ContentType': 'text/plain', 'Metadata': {'a': 'b  c'}})
def status(url, method='PUT', sort='text/plain'):
    try:
        return web.urlopen(web.Request(url, b'new', {'Content-Type': sort, 'x-amz-meta-a': 'b  c'}, method=method)).status
    except web.HTTPError as error:
        return error.status
assert [status(url, sort='text/html'), status(url, 'DELETE'), status(url.replace('~', 'x'))] == [403] * 3
assert s3.get_object(**at)['Body'].read() == b'old'
assert status(url) == 200
url = signing('s3v4').generate_presigned_url('get_object', at | {'ResponseContentDisposition': 'attachment; filename=a+b c'})
assert web.urlopen(url).read() == b'new'",
    );
    sandbox.quittance("run -- sh app.sh").exits(0).says("1 proven absent");
}

#[test]
fn a_signature_of_version_2_reaches_a_bucket_in_another_region() {
    let sandbox = beside_their_stores(
        "old = c('s3', config=botocore.config.Config(signature_version='s3', retries={'total_max_attempts': 1}))
old.create_bucket(Bucket='own-ACCOUNT', CreateBucketConfiguration={'LocationConstraint': 'us-west-2'})
old.put_object(Bucket='own-ACCOUNT', Key='a', Body='far')
assert old.get_object(Bucket='own-ACCOUNT', Key='a')['Body'].read() == b'far'",
    );
    sandbox.quittance("run -- sh app.sh").exits(0).says("1 proven absent");
    let uploads = sandbox.proxy.applied().into_iter().filter(|it| it.path.ends_with("/a"));
    let last = uploads.last().unwrap();
    assert!(last.header("authorization").contains("/us-west-2/s3/"), "{}", last.path);
}

#[test]
fn what_the_command_has_deleted_is_no_longer_its_own_once_someone_else_has_the_name() {
    let sandbox = beside_their_stores(
        "stranger = boto3.Session('ACCOUNT', 'x', region_name='us-east-1').client('s3', endpoint_url=os.environ['EMULATOR'])
for bucket in theirs, 'own-ACCOUNT':
    if bucket != theirs: s3.create_bucket(Bucket=bucket)
    s3.put_object(Bucket=bucket, Key='lock', Body='ours')
    s3.delete_object(Bucket=bucket, Key='lock')
    if bucket != theirs:
        s3.delete_bucket(Bucket=bucket)
        refused(lambda: s3.delete_object(Bucket=bucket, Key='lock'), 'NoSuchBucket')
        time.sleep(1)
        stranger.create_bucket(Bucket=bucket)
    stranger.put_object(Bucket=bucket, Key='lock', Body='theirs')
    refused(lambda: s3.put_object(Bucket=bucket, Key='lock', Body='ours'), '--shared')
    refused(lambda: s3.delete_object(Bucket=bucket, Key='lock'), '--shared')
print('all refused')",
    );
    sandbox.set("EMULATOR", &sandbox.aws.url);
    sandbox.quittance("run -- sh app.sh").says("all refused");
}

#[test]
fn images_and_stores_that_a_call_does_not_name_are_guarded_too() {
    let sandbox = beside_their_stores(
        "ecr = c('ecr')
refused(lambda: ecr.put_image(repositoryName='theirs', imageTag='latest', imageManifest='{}'), '--shared')
ecr.create_repository(repositoryName='ours')
elsewhere = {'repositoryName': 'ours', 'registryId': '999999999999'}
refused(lambda: ecr.batch_delete_image(**elsewhere, imageIds=[{'imageTag': 'a'}]), 'across accounts')
refused(lambda: ecr.delete_repository(**elsewhere), 'would write to the account 999999999999')
refused(lambda: c('s3vectors').delete_vectors(vectorBucketName='any', indexName='any', keys=['a']), 'AWS::S3Vectors::Index/*')",
    );
    sandbox.aws.json("ecr", "CreateRepository", &json!({"repositoryName": "theirs"}));
    sandbox.quittance("run -- sh app.sh").exits(0).says("1 proven absent");
}

#[test]
fn a_service_that_writes_for_the_command_overwrites_nothing_and_its_bucket_is_named() {
    let sandbox = beside_their_stores(
        "s3.create_bucket(Bucket='own-ACCOUNT')
rule = {'Status': 'Enabled', 'Destination': {'Bucket': 'arn:aws:s3:::' + theirs}}
refused(lambda: s3.put_bucket_replication(Bucket='own-ACCOUNT', ReplicationConfiguration={'Role': 'r', 'Rules': [rule]}), 'shared')
refused(lambda: c('secretsmanager').create_secret(Name='s', AddReplicaRegions=[{'Region': 'eu-west-1'}], ForceOverwriteReplicaSecret=True), 'another region')
c('athena').start_query_execution(QueryString='select 1', ResultConfiguration={'OutputLocation': f's3://{theirs}/results/'})
c('firehose').create_delivery_stream(DeliveryStreamName='d', ExtendedS3DestinationConfiguration={'RoleARN': 'arn:aws:iam::ACCOUNT:role/r', 'BucketARN': 'arn:aws:s3:::archive'})",
    );
    write_run_file(&sandbox, "quittance.yaml", "", &[&command("app", "sh app.sh", "")]);
    let stores = sandbox.fill("stores: AWS::S3::Bucket/archive, AWS::S3::Bucket/theirs-ACCOUNT");
    sandbox.quittance("run").exits(0).says(&stores);
}
