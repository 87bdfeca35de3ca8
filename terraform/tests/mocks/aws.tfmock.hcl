# Every run is a plan: an apply would call AWS from the provisioner in store.tf, which no mock stops.
# So each value that an assertion needs is made up during the plan.

mock_data "aws_caller_identity" {
  defaults = { account_id = "111122223333" }
}
mock_data "aws_partition" {
  defaults = { partition = "aws" }
}
mock_data "aws_region" {
  defaults = { region = "eu-west-2" }
}

mock_resource "aws_iam_role" {
  override_during = plan
  defaults        = { arn = "arn:aws:iam::111122223333:role/other" }
}
mock_resource "aws_kms_key" {
  override_during = plan
  defaults        = { arn = "arn:aws:kms:eu-west-2:111122223333:key/made" }
}
mock_resource "aws_cloudwatch_log_group" {
  override_during = plan
}
mock_resource "aws_secretsmanager_secret" {
  override_during = plan
}
mock_resource "aws_security_group" {
  override_during = plan
}
mock_resource "aws_db_instance" {
  override_during = plan
  defaults = {
    address            = "database.example.com"
    master_user_secret = [{ secret_arn = "arn:aws:secretsmanager:eu-west-2:111122223333:secret:database", kms_key_id = "", secret_status = "active" }]
  }
}
mock_resource "aws_ecs_cluster" {
  override_during = plan
  defaults        = { arn = "arn:aws:ecs:eu-west-2:111122223333:cluster/voidkeys" }
}
mock_resource "aws_ecs_task_definition" {
  override_during = plan
  defaults        = { arn = "arn:aws:ecs:eu-west-2:111122223333:task-definition/other:1" }
}
mock_resource "aws_lb" {
  override_during = plan
  defaults        = { arn = "arn:aws:elasticloadbalancing:eu-west-2:111122223333:loadbalancer/app/any/1" }
}

override_resource {
  override_during = plan
  target          = aws_lb_target_group.this["public"]
  values          = { arn = "arn:aws:elasticloadbalancing:eu-west-2:111122223333:targetgroup/public/1" }
}
override_resource {
  override_during = plan
  target          = aws_lb_target_group.this["internal"]
  values          = { arn = "arn:aws:elasticloadbalancing:eu-west-2:111122223333:targetgroup/internal/1" }
}
override_resource {
  override_during = plan
  target          = aws_iam_role.task["rotate"]
  values          = { arn = "arn:aws:iam::111122223333:role/rotate" }
}
override_resource {
  override_during = plan
  target          = aws_iam_role.execution["rotate"]
  values          = { arn = "arn:aws:iam::111122223333:role/rotate-start" }
}
override_resource {
  override_during = plan
  target          = aws_ecs_task_definition.this["rotate"]
  values = {
    arn                  = "arn:aws:ecs:eu-west-2:111122223333:task-definition/rotate:1"
    arn_without_revision = "arn:aws:ecs:eu-west-2:111122223333:task-definition/rotate"
  }
}
override_resource {
  override_during = plan
  target          = aws_iam_role.task["backup"]
  values          = { arn = "arn:aws:iam::111122223333:role/backup" }
}
override_resource {
  override_during = plan
  target          = aws_iam_role.execution["backup"]
  values          = { arn = "arn:aws:iam::111122223333:role/backup-start" }
}
override_resource {
  override_during = plan
  target          = aws_ecs_task_definition.this["backup"]
  values = {
    arn                  = "arn:aws:ecs:eu-west-2:111122223333:task-definition/backup:1"
    arn_without_revision = "arn:aws:ecs:eu-west-2:111122223333:task-definition/backup"
  }
}
override_resource {
  override_during = plan
  target          = aws_s3_bucket.backups
  values          = { bucket = "backups", arn = "arn:aws:s3:::backups" }
}
override_resource {
  override_during = plan
  target          = aws_s3_bucket.mirror
  values          = { bucket = "mirror", arn = "arn:aws:s3:::mirror" }
}

override_data {
  target = data.aws_subnet.given[0]
  values = { vpc_id = "vpc-1", availability_zone = "eu-west-2a", cidr_block = "10.0.0.0/24" }
}
override_data {
  target = data.aws_subnet.given[1]
  values = { vpc_id = "vpc-1", availability_zone = "eu-west-2b", cidr_block = "10.0.1.0/24" }
}
override_data {
  target = data.aws_subnet.given[2]
  values = { vpc_id = "vpc-1", availability_zone = "eu-west-2a", cidr_block = "10.0.2.0/24" }
}
override_data {
  target = data.aws_subnet.given[3]
  values = { vpc_id = "vpc-1", availability_zone = "eu-west-2b", cidr_block = "10.0.3.0/24" }
}
