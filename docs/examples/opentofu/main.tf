terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws", version = "~> 6.0" }
  }
}

variable "name" { type = string }

resource "aws_vpc" "main" {
  cidr_block = "10.0.0.0/16"
}

resource "aws_subnet" "private" {
  count      = 2
  vpc_id     = aws_vpc.main.id
  cidr_block = cidrsubnet(aws_vpc.main.cidr_block, 8, count.index)
}

resource "aws_iam_policy" "describe" {
  name = var.name
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "ec2:DescribeSubnets", Resource = "*" }]
  })
}
