terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws", version = "~> 6.0" }
  }
}

variable "name" {
  type    = string
  default = "shop"
}

variable "size" {
  type    = number
  default = 100
}

provider "aws" {}

# Each service has ten resources. The last has as many of them as make up the size.
locals {
  mix  = ["role", "logs", "parameter", "topic", "alarm", "repository", "parameter", "logs", "alarm", "parameter"]
  tags = { team = "checkout" }
  names = {
    for kind in distinct(local.mix) : kind => {
      for i in range(var.size) : "${var.name}-${i}" => "${var.name}-${i - i % 10}" if local.mix[i % 10] == kind
    }
  }
}

resource "aws_iam_role" "service" {
  for_each = local.names.role
  name     = each.key
  tags     = local.tags
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ecs-tasks.amazonaws.com" } }]
  })
}

resource "aws_cloudwatch_log_group" "service" {
  for_each          = local.names.logs
  name              = "/services/${each.key}"
  retention_in_days = 7
}

resource "aws_ssm_parameter" "service" {
  for_each = local.names.parameter
  name     = "/services/${each.key}"
  type     = "String"
  value    = aws_iam_role.service[each.value].arn
}

resource "aws_sns_topic" "service" {
  for_each = local.names.topic
  name     = each.key
  tags     = local.tags
}

resource "aws_cloudwatch_metric_alarm" "service" {
  for_each            = local.names.alarm
  alarm_name          = each.key
  namespace           = each.value
  metric_name         = "Errors"
  statistic           = "Sum"
  period              = 60
  evaluation_periods  = 1
  threshold           = 1
  comparison_operator = "GreaterThanThreshold"
}

resource "aws_ecr_repository" "service" {
  for_each = local.names.repository
  name     = each.key
}
