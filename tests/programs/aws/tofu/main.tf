terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws", version = "~> 6.0" }
  }
}

variable "name" {
  type    = string
  default = "shop"
}

provider "aws" {}

data "aws_caller_identity" "me" {}
data "aws_region" "here" {}

locals {
  tags = { team = "checkout", stage = "test" }
}

resource "aws_vpc" "main" {
  cidr_block = "10.0.0.0/16"
  tags       = merge(local.tags, { Name = var.name })
}

resource "aws_subnet" "public" {
  count             = 2
  vpc_id            = aws_vpc.main.id
  cidr_block        = cidrsubnet(aws_vpc.main.cidr_block, 8, count.index)
  availability_zone = "${data.aws_region.here.region}${["a", "b"][count.index]}"
  tags              = { Name = "${var.name}-${count.index}" }
}

resource "aws_internet_gateway" "main" {
  vpc_id = aws_vpc.main.id
}

resource "aws_route_table" "public" {
  vpc_id = aws_vpc.main.id
}

resource "aws_route" "out" {
  route_table_id         = aws_route_table.public.id
  destination_cidr_block = "0.0.0.0/0"
  gateway_id             = aws_internet_gateway.main.id
}

resource "aws_route_table_association" "public" {
  count          = 2
  route_table_id = aws_route_table.public.id
  subnet_id      = aws_subnet.public[count.index].id
}

resource "aws_security_group" "web" {
  name   = "${var.name}-web"
  vpc_id = aws_vpc.main.id
  tags   = local.tags
}

resource "aws_security_group" "database" {
  name   = "${var.name}-database"
  vpc_id = aws_vpc.main.id
}

resource "aws_vpc_security_group_ingress_rule" "https" {
  security_group_id = aws_security_group.web.id
  cidr_ipv4         = "10.0.0.0/8"
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = 443
}

resource "aws_vpc_security_group_egress_rule" "postgres" {
  security_group_id            = aws_security_group.web.id
  referenced_security_group_id = aws_security_group.database.id
  ip_protocol                  = "tcp"
  from_port                    = 5432
  to_port                      = 5432
}

resource "aws_eip" "outbound" {
  domain = "vpc"
}

resource "aws_launch_template" "web" {
  name          = "${var.name}-web"
  instance_type = "t3.micro"
}

resource "aws_iam_role" "worker" {
  name = "${var.name}-worker"
  tags = local.tags
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRole"
      Principal = { Service = ["ec2.amazonaws.com", "lambda.amazonaws.com"] }
    }]
  })
}

resource "aws_iam_role_policy" "logs" {
  name = "logs"
  role = aws_iam_role.worker.id
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "logs:PutLogEvents", Resource = "*" }]
  })
}

resource "aws_iam_policy" "carts" {
  name = "${var.name}-carts"
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "dynamodb:GetItem", Resource = aws_dynamodb_table.carts.arn }]
  })
}

resource "aws_iam_role_policy_attachment" "carts" {
  role       = aws_iam_role.worker.name
  policy_arn = aws_iam_policy.carts.arn
}

resource "aws_iam_instance_profile" "worker" {
  name = "${var.name}-worker"
  role = aws_iam_role.worker.name
}

resource "aws_iam_user" "deployer" {
  name = "${var.name}-deployer"
}

resource "aws_s3_bucket" "receipts" {
  bucket = "${var.name}-receipts-${data.aws_caller_identity.me.account_id}"
  tags   = local.tags
}

resource "aws_s3_bucket_public_access_block" "receipts" {
  bucket              = aws_s3_bucket.receipts.id
  block_public_acls   = true
  block_public_policy = true
}

resource "aws_s3_object" "terms" {
  bucket  = aws_s3_bucket.receipts.id
  key     = "terms.txt"
  content = "No refunds."
}

resource "aws_dynamodb_table" "carts" {
  name         = "${var.name}-carts"
  billing_mode = "PAY_PER_REQUEST"
  hash_key     = "id"
  tags         = local.tags

  attribute {
    name = "id"
    type = "S"
  }
}

resource "aws_sns_topic" "alerts" {
  name = "${var.name}-alerts"
  tags = local.tags
}

resource "aws_cloudwatch_log_group" "worker" {
  name              = "/aws/lambda/${var.name}-worker"
  retention_in_days = 7
}

resource "aws_cloudwatch_log_stream" "audit" {
  name           = "audit"
  log_group_name = aws_cloudwatch_log_group.worker.name
}

resource "aws_cloudwatch_metric_alarm" "errors" {
  alarm_name          = "${var.name}-errors"
  namespace           = "AWS/Lambda"
  metric_name         = "Errors"
  statistic           = "Sum"
  period              = 60
  evaluation_periods  = 1
  threshold           = 1
  comparison_operator = "GreaterThanThreshold"
  alarm_actions       = [aws_sns_topic.alerts.arn]
}

resource "aws_ssm_parameter" "currency" {
  name  = "/${var.name}/currency"
  type  = "String"
  value = "EUR"
  tags  = local.tags
}

resource "aws_secretsmanager_secret" "api" {
  name = "${var.name}/api"
}

resource "aws_cloudwatch_event_bus" "orders" {
  name = "${var.name}-orders"
}

resource "aws_cloudwatch_event_rule" "paid" {
  name           = "paid"
  event_bus_name = aws_cloudwatch_event_bus.orders.name
  event_pattern  = jsonencode({ source = [var.name] })
}

resource "aws_cloudwatch_event_target" "alerts" {
  rule           = aws_cloudwatch_event_rule.paid.name
  event_bus_name = aws_cloudwatch_event_bus.orders.name
  arn            = aws_sns_topic.alerts.arn
}

resource "aws_ecr_repository" "worker" {
  name = "${var.name}-worker"
}

resource "aws_s3_object" "code" {
  bucket = aws_s3_bucket.receipts.id
  key    = "worker.zip"
  # An archive of index.py, which holds `def handle(event, context): pass`.
  content_base64 = "UEsDBBQAAAAAAAAAIQC4bWR3IAAAACAAAAAIAAAAaW5kZXgucHlkZWYgaGFuZGxlKGV2ZW50LCBjb250ZXh0KTogcGFzc1BLAQIUAxQAAAAAAAAAIQC4bWR3IAAAACAAAAAIAAAAAAAAAAAAAACkAQAAAABpbmRleC5weVBLBQYAAAAAAQABADYAAABGAAAAAAA="
}

resource "aws_lambda_function" "worker" {
  function_name = "${var.name}-worker"
  role          = aws_iam_role.worker.arn
  runtime       = "python3.12"
  handler       = "index.handle"
  s3_bucket     = aws_s3_object.code.bucket
  s3_key        = aws_s3_object.code.key
  tags          = local.tags
}
