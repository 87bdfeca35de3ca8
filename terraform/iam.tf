locals {
  ecs_trust = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { Service = "ecs-tasks.amazonaws.com" }
      Action    = "sts:AssumeRole"
      Condition = {
        StringEquals = { "aws:SourceAccount" = local.account }
        ArnLike      = { "aws:SourceArn" = "arn:${local.partition}:ecs:${local.region}:${local.account}:*" }
      }
    }]
  })

  # Empty unless the image is in ECR.
  repository_arns = { for task, image in local.images : task => [
    for part in regexall("^(\\d{12})\\.dkr\\.ecr\\.([a-z0-9-]+)\\.[^/]+/([^:@]+)", image) :
    "arn:${local.partition}:ecr:${part[1]}:${part[0]}:repository/${part[2]}"
  ] }

  restore_object_arns = [
    for place in compact(concat([local.restore_from.backup], local.restore_from.key_lists)) :
    "arn:${local.partition}:s3:::${trimprefix(place, "s3://")}" if startswith(place, "s3://")
  ]

  # Without ListBucket, S3 refuses to say that an object is absent. Tasks get every prefix, because
  # servers with two of them overlap when it changes.
  keep_mirror = [
    { Effect = "Allow", Action = ["s3:GetObject", "s3:PutObject"], Resource = ["${aws_s3_bucket.mirror.arn}/*"] },
    { Effect = "Allow", Action = ["s3:DeleteObject"], Resource = local.mirror_leftovers },
    { Effect = "Allow", Action = ["s3:ListBucket"], Resource = [aws_s3_bucket.mirror.arn] },
  ]
  list_backups = { Effect = "Allow", Action = ["s3:ListBucket"], Resource = [aws_s3_bucket.backups.arn] }

  s3_statements = {
    serve = local.keep_mirror
    # It reads to learn whether an upload whose answer was lost has been stored.
    backup = [
      { Effect = "Allow", Action = ["s3:AbortMultipartUpload", "s3:GetObject", "s3:PutObject"], Resource = ["${aws_s3_bucket.backups.arn}/*"] },
      local.list_backups,
    ]
    restore = concat(local.keep_mirror, [
      { Effect = "Allow", Action = ["s3:GetObject"], Resource = concat(["${aws_s3_bucket.backups.arn}/*"], local.restore_object_arns) },
      local.list_backups,
    ])
  }
}

# What voidkeys itself may do.
resource "aws_iam_role" "task" {
  for_each = local.task_names

  name               = "${var.name}-${local.region}-${each.key}"
  assume_role_policy = local.ecs_trust
}

resource "aws_iam_role_policy" "task" {
  for_each = local.task_names

  name = "voidkeys"
  role = aws_iam_role.task[each.key].name
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = concat(
      [for action, purposes in { "kms:Encrypt" = local.all_tasks[each.key].encrypt, "kms:Decrypt" = local.all_tasks[each.key].decrypt } : {
        Effect                                 = "Allow"
        Action                                 = [action]
        Resource                               = local.key_arns
        Condition = {
          StringEquals = {
            "kms:EncryptionContext:voidkeys:purpose" = purposes
            "kms:EncryptionContext:voidkeys:version" = ["1"]
          }
          "ForAllValues:StringEquals" = {
            "kms:EncryptionContextKeys" = ["voidkeys:purpose", "voidkeys:version", "voidkeys:project", "voidkeys:key-id"]
          }
        }
      } if length(purposes) > 0],
      [{ Effect = "Allow", Action = ["secretsmanager:GetSecretValue"], Resource = values(local.databases)[*].secret_arn }],
      try(local.s3_statements[each.key], []),
    )
  })
}

# What ECS may do to start a task.
resource "aws_iam_role" "execution" {
  for_each = local.task_names

  name               = "${var.name}-${local.region}-${each.key}-start"
  assume_role_policy = local.ecs_trust
}

resource "aws_iam_role_policy" "execution" {
  for_each = local.task_names

  name = "start"
  role = aws_iam_role.execution[each.key].name
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = concat(
      [{ Effect = "Allow", Action = ["logs:CreateLogStream", "logs:PutLogEvents"], Resource = ["${aws_cloudwatch_log_group.task[each.key].arn}:*"] }],
      [for arn in local.repository_arns[each.key] : { Effect = "Allow", Action = ["ecr:BatchCheckLayerAvailability", "ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"], Resource = [arn] }],
      [for arn in local.repository_arns[each.key] : { Effect = "Allow", Action = ["ecr:GetAuthorizationToken"], Resource = ["*"] }], # takes no resource
      [for secret in local.secrets[each.key] : { Effect = "Allow", Action = ["secretsmanager:GetSecretValue"], Resource = [secret.valueFrom] }],
      [for arn in var.secret_key_arns : {
        Effect    = "Allow"
        Action    = ["kms:Decrypt"]
        Resource  = [arn]
        Condition = { StringEquals = { "kms:EncryptionContext:SecretARN" = local.secrets.serve[*].valueFrom } }
      } if each.key == "serve" && length(local.secrets.serve) > 0],
    )
  })
}
