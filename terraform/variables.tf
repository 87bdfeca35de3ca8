variable "name" {
  description = "Starts the name of every resource. Changing it replaces the database."
  type        = string
  default     = "voidkeys"
  nullable    = false

  validation {
    condition     = can(regex("^[a-z](-?[a-z0-9])*$", var.name)) && length(var.name) <= 23 && !can(regex("^(aws|ecs|fargate|internal(-|$))", var.name))
    error_message = "name takes up to 23 lower-case letters, digits and single hyphens, and starts with a letter. AWS reserves the prefixes aws, ecs, fargate and internal."
  }
}

variable "image" {
  description = "The image built from the Dockerfile for tasks.architecture, in ECR or a public registry."
  type        = string

  validation {
    condition     = can(regex("^\\S+(:\\w[\\w.-]*|@sha256:[0-9a-f]{64})$", var.image)) && !can(regex(":latest$", var.image))
    error_message = "image needs a version tag or a digest, not \"latest\": the service and its jobs must run the same release."
  }
}

variable "restore_image" {
  description = "Another image for the restore task alone, to go back to an earlier release."
  type        = string
  default     = null

  validation {
    condition     = var.restore_image == null || can(regex("^\\S+(:\\w[\\w.-]*|@sha256:[0-9a-f]{64})$", var.restore_image))
    error_message = "restore_image needs a version tag or a digest."
  }
}

variable "vpc_id" {
  description = "The VPC that holds the subnets."
  type        = string

  validation {
    condition     = can(regex("^vpc-[0-9a-f]+$", var.vpc_id))
    error_message = "vpc_id must be a VPC's id, such as vpc-0abc1234."
  }
}

variable "public_subnet_ids" {
  description = "Subnets for the public load balancer, each in its own zone."
  type        = list(string)

  validation {
    condition     = try(length(distinct(var.public_subnet_ids)) >= 2, false)
    error_message = "public_subnet_ids needs at least two subnets, each in its own availability zone."
  }
}

variable "private_subnet_ids" {
  description = <<-EOT
    Subnets for the tasks, the database and the internal load balancer, each in its own zone. Webhooks leave through their
    NAT gateways, so those are the addresses for a receiver to allow. Give each zone its own, or one zone's failure stops
    deliveries from both. With no webhooks, witnesses or outside issuers of JWTs, VPC endpoints for KMS, Secrets Manager,
    CloudWatch Logs, ECR and S3 will do in place of NAT.
  EOT
  type        = list(string)

  validation {
    condition     = try(length(distinct(var.private_subnet_ids)) >= 2, false)
    error_message = "private_subnet_ids needs at least two subnets, each in its own availability zone."
  }
}

variable "certificate_arn" {
  description = "The ACM certificate of the public load balancer."
  type        = string

  validation {
    condition     = can(regex("^arn:[a-z-]+:acm:${local.region}:\\d{12}:certificate/.+$", var.certificate_arn))
    error_message = "certificate_arn must be the ARN of an ACM certificate in the provider's Region. Receivers trust the key list through TLS alone, so there is no plain HTTP."
  }
}

variable "internal_certificate_arn" {
  description = "The ACM certificate of the internal load balancer, if certificate_arn does not cover its name."
  type        = string
  default     = null

  validation {
    condition     = var.internal_certificate_arn == null || can(regex("^arn:[a-z-]+:acm:${local.region}:\\d{12}:certificate/.+$", var.internal_certificate_arn))
    error_message = "internal_certificate_arn must be the ARN of an ACM certificate in the provider's Region, or be left out."
  }
}

variable "producer_cidrs" {
  description = "The IPv4 ranges that may reach the internal load balancer, which has the routes that take a token."
  type        = list(string)

  validation {
    condition     = try(length(var.producer_cidrs) > 0 && alltrue([for cidr in var.producer_cidrs : cidrnetmask(cidr) != "0.0.0.0"]), false)
    error_message = "producer_cidrs needs at least one IPv4 range, such as 10.0.0.0/16, and cannot be 0.0.0.0/0."
  }
}

variable "alarm_topic_arn" {
  description = "The SNS topic that hears of alarms and of their end. An encrypted topic needs a key that CloudWatch may use."
  type        = string

  validation {
    condition     = can(regex("^arn:[a-z-]+:sns:${local.region}:\\d{12}:.+$", var.alarm_topic_arn))
    error_message = "alarm_topic_arn must be the ARN of an SNS topic in the provider's Region, or nobody would hear that rotation has stopped."
  }
}

variable "kms_key_arns" {
  description = <<-EOT
    The symmetric wrapping keys, as for --kms-key. If this is empty at the first apply, the module makes a multi-Region key,
    which needs iam:CreateServiceLinkedRole. It keeps that key for good, so to move away from it, list the new key and then the
    output kms_key_arn. The policy of a key of your own must let IAM grant access. Grant kms:Encrypt on it as narrowly as
    kms:Decrypt: with that and the database, a role could put in keys that it knows.
  EOT
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for arn in var.kms_key_arns : can(regex("^arn:[a-z-]+:kms:[a-z0-9-]+:\\d{12}:key/[a-z0-9-]+$", arn))])
    error_message = "kms_key_arns takes the ARNs of keys, arn:aws:kms:REGION:ACCOUNT:key/ID. An IAM policy cannot name a key by its alias."
  }
}

variable "operator_role_arns" {
  description = "IAM roles, besides the tasks', whose own policies may let them use the key that the module makes."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for arn in var.operator_role_arns : can(regex("^arn:[a-z-]+:iam::\\d{12}:role/[^*?]+$", arn))])
    error_message = "operator_role_arns takes the ARNs of IAM roles, with no wildcards."
  }
}

variable "restore_from" {
  description = <<-EOT
    A backup and each project's latest key list, from which the first apply fills the store in place of init. Keep it set
    afterwards. The objects must be in this Region, and not encrypted with a KMS key of your own. The old tokens carry over,
    and there is no new admin token. They are suspended until "task restore resume --yes", unless current says that
    nothing has changed since the backup.
  EOT
  type        = object({ backup = string, key_lists = optional(list(string), []), current = optional(bool, false), accept_loss = optional(bool, false) })
  default     = null

  validation {
    condition     = var.restore_from == null || can(regex("^s3://[^/]+/[^*?]*[^/*?]$", var.restore_from.backup))
    error_message = "restore_from.backup must name one object, as s3://BUCKET/KEY."
  }
  validation {
    condition     = try(alltrue([for place in var.restore_from.key_lists : can(regex("^(s3://[^/]+/[^*?]*[^/*?]|https://.+)$", place))]), true)
    error_message = "Each of restore_from.key_lists must be s3://BUCKET/KEY or an https URL."
  }
  validation {
    condition     = try(length(var.restore_from.key_lists) > 0 || var.restore_from.current || var.restore_from.accept_loss, true)
    error_message = "A backup may predate a key or a revocation. Give restore_from.key_lists, or set current or accept_loss."
  }
  validation {
    condition     = var.restore_from == null || length(var.kms_key_arns) > 0
    error_message = "A backup opens only with the key that wrapped it, so restore_from needs that key in kms_key_arns."
  }
}

variable "generations" {
  description = <<-EOT
    The databases, by number. Servers and jobs use the one that is serving, and the restore task uses the highest. A new number
    makes an empty database. To delete one, turn off its deletion protection in RDS and remove its number; a final snapshot stays.
    Never serve an earlier generation again: it lacks the revocations made since.
  EOT
  type        = object({ serving = optional(number, 1), others = optional(set(number), []) })
  default     = {}
  nullable    = false

  validation {
    condition     = alltrue([for n in setunion([var.generations.serving], var.generations.others) : try(n >= 1 && floor(n) == n, false)])
    error_message = "generations takes whole numbers from 1 on."
  }
}

variable "backups" {
  description = "The hours between backups, and the days after which the bucket expires each one. Without keep_days they stay for good."
  type        = object({ every_hours = optional(number, 24), keep_days = optional(number) })
  default     = {}
  nullable    = false

  validation {
    condition     = contains(range(1, 25), var.backups.every_hours)
    error_message = "backups.every_hours must be a whole number from 1 to 24."
  }
  validation {
    condition     = alltrue([for days in var.backups.keep_days[*] : days >= 7 && floor(days) == days])
    error_message = "backups.keep_days must be a whole number from 7 on, so that a good backup outlasts a job that fails for days."
  }
}

variable "mirror_history_days" {
  description = "How long the mirror's bucket keeps a file that was replaced. If a thief overwrites the mirror, this is how long you have to notice."
  type        = number
  default     = 90
  nullable    = false

  validation {
    condition     = var.mirror_history_days >= 7 && floor(var.mirror_history_days) == var.mirror_history_days
    error_message = "mirror_history_days must be a whole number from 7 on."
  }
}

variable "mirror_prefix" {
  description = "The mirror's folder in its bucket. It stays the same after a restore. A rebuilt store needs a new one."
  type        = string
  default     = "ledger-1"
  nullable    = false

  validation {
    condition     = can(regex("^\\w[\\w.-]*(/\\w[\\w.-]*)*$", var.mirror_prefix))
    error_message = "mirror_prefix takes letters, digits, dots, hyphens and underscores, with slashes only between folders."
  }
}

variable "egress" {
  description = "The IPv4 ranges and prefix lists that every task may reach on port 443. They must cover the AWS APIs and the image's registry."
  type        = list(string)
  default     = ["0.0.0.0/0"]
  nullable    = false

  validation {
    condition     = length(var.egress) > 0 && alltrue([for to in var.egress : can(cidrnetmask(to)) || startswith(to, "pl-")])
    error_message = "egress needs at least one IPv4 range or prefix list id, or tasks could not reach KMS."
  }
}

variable "webhook_ports" {
  description = "The TCP ports on which servers may reach any address, whatever egress says, to deliver webhooks. Attempts to other ports time out. Empty it if you send none."
  type        = set(number)
  default     = [443]
  nullable    = false

  validation {
    condition     = alltrue([for port in var.webhook_ports : try(port >= 1 && port <= 65535 && floor(port) == port, false)])
    error_message = "webhook_ports takes whole numbers from 1 to 65535. Leave it empty if you deliver no webhooks."
  }
}

variable "tasks" {
  description = "How many servers run, and the size of each task in Fargate's CPU units and MiB. The architecture must be the image's: X86_64 for linux/amd64, or ARM64 for linux/arm64."
  type = object({
    min          = optional(number, 2)
    max          = optional(number, 6)
    cpu          = optional(number, 512)
    memory       = optional(number, 1024)
    architecture = optional(string, "X86_64")
  })
  default  = {}
  nullable = false

  validation {
    condition     = var.tasks.min >= 2 && var.tasks.max >= var.tasks.min
    error_message = "tasks.min must be at least 2, so that a zone can fail, and tasks.max at least tasks.min."
  }
  validation {
    condition     = contains(["X86_64", "ARM64"], var.tasks.architecture)
    error_message = "tasks.architecture must be X86_64 or ARM64, whichever the image was built for."
  }
}

variable "database" {
  description = <<-EOT
    The RDS instance's class, PostgreSQL's major version, the days for which RDS keeps backups, and the size of each generation's
    disk, which is allocated whole. The store counts as full at three quarters of it. RDS enlarges a disk by a tenth or more, and
    never shrinks one. A higher version or another class takes the database away for a while. Without apply_immediately, such
    changes and a larger disk wait for RDS's next maintenance window. A version cannot be lowered.
  EOT
  type = object({
    instance_class    = optional(string, "db.t4g.medium")
    version           = optional(number, 17)
    backup_days       = optional(number, 35)
    max_storage_gib   = optional(number, 200)
    apply_immediately = optional(bool, true)
  })
  default  = {}
  nullable = false

  validation {
    condition     = var.database.version >= 15 && floor(var.database.version) == var.database.version
    error_message = "database.version must be a major version from 15 on, where RDS refuses connections without TLS."
  }
  validation {
    condition     = var.database.backup_days >= 1 && var.database.backup_days <= 35
    error_message = "database.backup_days must be from 1 to 35."
  }
  validation {
    condition     = var.database.max_storage_gib >= 40 && floor(var.database.max_storage_gib) == var.database.max_storage_gib
    error_message = "database.max_storage_gib must be a whole number from 40 on."
  }
}

variable "log_retention_days" {
  description = "How long CloudWatch keeps the logs, which are the record of what was signed."
  type        = number
  default     = 400
  nullable    = false
}

variable "deletion_protection" {
  description = "Protects the databases, the backups, the mirror and the load balancers. Apply false before a destroy."
  type        = bool
  default     = true
  nullable    = false
}
