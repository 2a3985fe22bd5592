#!/bin/sh
# Sets a shop up with version 2 of the AWS CLI, and leaves it behind.
set -eu

name=${NAME:-shop}
template=$(dirname "$0")/stack.yaml

vpc=$(aws ec2 create-vpc --cidr-block 10.0.0.0/16 --query Vpc.VpcId --output text)
aws ec2 create-security-group --vpc-id "$vpc" --group-name "$name" --description web
topic=$(aws sns create-topic --name "$name-news" --tags Key=team,Value=checkout \
  --query TopicArn --output text)

bucket=$name-files-$(echo "$topic" | cut -d: -f5)
aws s3 mb "s3://$bucket"
aws s3 cp --no-progress "$template" "s3://$bucket/templates/stack.yaml"
link=$(aws s3 presign "s3://$bucket/templates/stack.yaml")
curl --silent --show-error --fail "$link" | cmp - "$template"

deploy() {
  aws cloudformation deploy --stack-name "$name-jobs" --template-file "$template" \
    --parameter-overrides "Timeout=$1"
}
deploy 30
sleep 1 # The CLI names a change set after the current second.
deploy 60
jobs=$(aws ssm get-parameter --name "/$name-jobs/jobs" --query Parameter.Value --output text)
timeout=$(aws sqs get-queue-attributes --queue-url "$jobs" --attribute-names VisibilityTimeout \
  --query Attributes.VisibilityTimeout --output text)
test "$timeout" = 60
echo "$name is open"
