const cdk = require("aws-cdk-lib");
const { aws_dynamodb: dynamodb, aws_lambda: lambda, aws_s3: s3, aws_sqs: sqs } = cdk;

const stack = new cdk.Stack(new cdk.App(), process.env.NAME ?? "shop");

const orders = new sqs.Queue(stack, "Orders");
// By the CDK's default, the table and the bucket outlive their stack.
const carts = new dynamodb.Table(stack, "Carts", {
  partitionKey: { name: "id", type: dynamodb.AttributeType.STRING },
  billingMode: dynamodb.BillingMode.PAY_PER_REQUEST,
});
const receipts = new s3.Bucket(stack, "Receipts");
const worker = new lambda.Function(stack, "Worker", {
  runtime: lambda.Runtime.PYTHON_3_13,
  handler: "index.handle",
  code: lambda.Code.fromInline("def handle(event, context): return event"),
  environment: { CARTS: carts.tableName, RECEIPTS: receipts.bucketName },
});
orders.grantSendMessages(worker);
carts.grantReadWriteData(worker);
receipts.grantPut(worker);

new cdk.CfnOutput(stack, "OrdersUrl", { value: orders.queueUrl });
