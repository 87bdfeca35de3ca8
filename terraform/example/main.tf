terraform {
  required_version = ">= 1.11"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.46"
    }
  }
}

provider "aws" {
  region = var.region
}

data "aws_vpc" "this" {
  id = var.vpc_id
}

resource "aws_sns_topic" "alarms" {
  name = "voidkeys-alarms"
}

resource "aws_sns_topic_subscription" "email" {
  topic_arn = aws_sns_topic.alarms.arn
  protocol  = "email"
  endpoint  = var.alarm_email
}

module "voidkeys" {
  source = "./.."

  image               = var.image
  vpc_id              = var.vpc_id
  public_subnet_ids   = var.public_subnet_ids
  private_subnet_ids  = var.private_subnet_ids
  certificate_arn     = var.certificate_arn
  producer_cidrs      = [data.aws_vpc.this.cidr_block]
  alarm_topic_arn     = aws_sns_topic.alarms.arn
  deletion_protection = var.deletion_protection
  generations         = var.generations
  mirror_prefix       = var.mirror_prefix
  restore_image       = var.restore_image
}

output "voidkeys" {
  description = "The module's outputs."
  value       = module.voidkeys
}

output "shell" {
  description = "What the runbooks begin with."
  value       = module.voidkeys.shell
}
