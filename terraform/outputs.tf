output "public_load_balancer" {
  description = "Where the receivers' DNS name must point."
  value       = { dns_name = aws_lb.this["public"].dns_name, zone_id = aws_lb.this["public"].zone_id }
}

output "internal_load_balancer" {
  description = "Where the producers' DNS name must point."
  value       = { dns_name = aws_lb.this["internal"].dns_name, zone_id = aws_lb.this["internal"].zone_id }
}

output "admin_token_secret_arn" {
  description = "The secret that holds the first admin token. A restored store has none."
  value       = one(aws_secretsmanager_secret.admin_token[*].arn)
}

output "kms_key_arn" {
  description = "The wrapping key."
  value       = local.key_arns[0]
}

output "backup_bucket" {
  description = "The bucket that the backup task writes and the restore task reads."
  value       = aws_s3_bucket.backups.bucket
}

output "mirror" {
  description = "Where the servers keep the mirror. Guard it like a backup, and give others an export."
  value       = local.mirror
}

output "database_security_group_id" {
  description = "The database's security group, for a rule that admits an operator's host."
  value       = aws_security_group.database.id
}

output "commands" {
  description = "Shell commands that start the one-off tasks."
  value = { for task in ["backup", "restore", "rotate"] : task => join(" ", [
    "aws ecs run-task --region ${local.region} --cluster ${aws_ecs_cluster.this.name} --launch-type FARGATE",
    "--task-definition ${aws_ecs_task_definition.this[task].family} --network-configuration '${local.job_network}'",
  ]) }
}

output "shell" {
  description = "For eval in Bash, in the root module's folder. It defines the command task, and the variables that the runbooks use."
  value       = <<-EOT
    task() { ${join(" ", [for name, value in local.run_task_environment : "${name}='${value}'"])} bash '${local.run_task_script}' "$@"; }
    BACKUPS=s3://${aws_s3_bucket.backups.bucket}
    MIRROR=${local.mirror}
    LOGS=/${var.name}
  EOT
}
