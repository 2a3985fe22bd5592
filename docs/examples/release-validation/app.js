const cdk = require("aws-cdk-lib");

const app = new cdk.App();
const run = process.env.QUITTANCE_RUN;

const storage = new cdk.Stack(app, "Storage", { stackName: `storage-${run}` });
const bucket = new cdk.aws_s3.Bucket(storage, "Results");
new cdk.CfnOutput(storage, "Bucket", { value: bucket.bucketName });

const api = new cdk.Stack(app, "Api", { stackName: `api-${run}` });
new cdk.aws_lambda.Function(api, "Handler", {
  runtime: cdk.aws_lambda.Runtime.NODEJS_22_X,
  handler: "index.handler",
  code: cdk.aws_lambda.Code.fromAsset("handler"),
  environment: { BUCKET: bucket.bucketName },
});

app.synth();
