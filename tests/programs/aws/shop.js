// Sets a shop up with version 3 of the JavaScript SDK, and leaves it behind.
const assert = require("node:assert/strict");
const { Readable } = require("node:stream");
const { DynamoDB, waitUntilTableExists } = require("@aws-sdk/client-dynamodb");
const { Kinesis, waitUntilStreamExists } = require("@aws-sdk/client-kinesis");
const { S3 } = require("@aws-sdk/client-s3");
const { SNS } = require("@aws-sdk/client-sns");
const { SQS } = require("@aws-sdk/client-sqs");

const name = process.env.NAME ?? "shop";

async function queue() {
  const sqs = new SQS();
  const tags = { team: "checkout" };
  const { QueueUrl } = await sqs.createQueue({ QueueName: `${name}-orders`, tags });
  await sqs.sendMessage({ QueueUrl, MessageBody: "order 1" });
  const { Messages } = await sqs.receiveMessage({ QueueUrl, WaitTimeSeconds: 5 });
  assert.equal(Messages[0].Body, "order 1");
  assert.deepEqual((await sqs.listQueueTags({ QueueUrl })).Tags, tags);
  const { Attributes } = await sqs.getQueueAttributes({ QueueUrl, AttributeNames: ["QueueArn"] });
  return Attributes.QueueArn;
}

async function topic(Endpoint) {
  const sns = new SNS();
  const { TopicArn } = await sns.createTopic({ Name: `${name}-news` });
  await sns.subscribe({ TopicArn, Protocol: "sqs", Endpoint });
}

async function bucket(account) {
  const s3 = new S3();
  const Bucket = `${name}-receipts-${account}`;
  const receipt = Buffer.from("one teapot\n".repeat(10000));
  await s3.createBucket({ Bucket });
  // A stream goes out in chunks, with its checksum in a trailer.
  const uploads = { whole: receipt, streamed: Readable.from([receipt]) };
  for (const [Key, Body] of Object.entries(uploads)) {
    await s3.putObject({ Bucket, Key, Body, ContentLength: receipt.length });
    const stored = await s3.getObject({ Bucket, Key });
    assert.equal(await stored.Body.transformToString(), receipt.toString());
  }
}

async function table() {
  const client = new DynamoDB();
  const TableName = `${name}-carts`;
  await client.createTable({
    TableName,
    BillingMode: "PAY_PER_REQUEST",
    AttributeDefinitions: [{ AttributeName: "id", AttributeType: "S" }],
    KeySchema: [{ AttributeName: "id", KeyType: "HASH" }],
  });
  await waitUntilTableExists({ client, minDelay: 1, maxWaitTime: 300 }, { TableName });
  const Key = { id: { S: "a" } };
  await client.putItem({ TableName, Item: Key });
  assert.deepEqual((await client.getItem({ TableName, Key, ConsistentRead: true })).Item, Key);
}

// This client speaks HTTP/2.
async function stream() {
  const client = new Kinesis();
  const StreamName = `${name}-clicks`;
  await client.createStream({ StreamName, ShardCount: 1 });
  await waitUntilStreamExists({ client, minDelay: 1, maxWaitTime: 300 }, { StreamName });
  await client.putRecord({ StreamName, PartitionKey: "a", Data: Buffer.from("click") });
}

async function main() {
  const arn = await queue();
  await Promise.all([topic(arn), bucket(arn.split(":")[4]), table()]);
  await stream();
  console.log(`${name} is open`);
}

main();
