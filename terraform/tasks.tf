locals {
  restoring    = var.restore_from != null
  restore_from = local.restoring ? var.restore_from : { backup = null, key_lists = [], current = false, accept_loss = false }

  # Every task has its own roles and log group. encrypt and decrypt list the purposes, in the
  # encryption context, of the secrets that it may wrap and unwrap.
  all_tasks = {
    serve = {
      command = ["serve", "--auto-rotate=false", "--public-listen=:${local.balancers.public.port}"]
      encrypt = ["signing-key"]
      decrypt = ["signing-key", "store-key"]
    }
    rotate = {
      command = ["rotate", "--if-due"]
      encrypt = ["signing-key"]
      decrypt = ["signing-key", "store-key"]
    }
    init = {
      command = ["init"]
      encrypt = ["signing-key", "store-key"]
      decrypt = ["signing-key", "store-key"]
    }
    backup = {
      command = ["backup", "s3://${aws_s3_bucket.backups.bucket}/"]
      encrypt = []
      decrypt = ["store-key"]
    }
    # It also runs doctor, ledger repair and resume, and revokes in a restored store before any server uses that.
    restore = {
      command = compact(concat(
        ["restore", local.restoring ? local.restore_from.backup : "--ledger=${local.mirror}"],
        [local.restore_from.current ? "--current" : null, local.restore_from.accept_loss ? "--accept-loss" : null],
        [for place in local.restore_from.key_lists : "--keys=${place}"],
      ))
      encrypt = ["signing-key"]
      decrypt = ["signing-key", "store-key"]
    }
  }
  task_names = setsubtract(["serve", "rotate", "init", "backup", "restore"], local.restoring ? ["init"] : [])
  images     = { for task in local.task_names : task => task == "restore" ? coalesce(var.restore_image, var.image) : var.image }

  # These are variables rather than flags, so that an image of release 0.1 ignores them and still starts.
  server_settings = { for name, value in {
    OTEL_EXPORTER_OTLP_ENDPOINT = try(var.traces.endpoint, null)
    VOIDKEYS_LEDGER_MIRROR      = local.mirror
    VOIDKEYS_OIDC_NETWORKS      = join(",", var.oidc_networks)
    VOIDKEYS_PORTAL_NAME        = var.portal_name
    VOIDKEYS_PUBLIC_PORTAL      = var.public_portal
    VOIDKEYS_SSO_CLIENT_ID      = try(var.sso.client_id, null)
    VOIDKEYS_SSO_GROUPS_CLAIM   = try(var.sso.groups_claim, null)
    VOIDKEYS_SSO_ISSUER         = try(var.sso.issuer, null)
    VOIDKEYS_SSO_ROLE           = join(",", [for role in try(var.sso.roles, []) : replace(role, ",", "\\,")])
    VOIDKEYS_SSO_URL            = try(var.sso.url, null)
    VOIDKEYS_TRUSTED_PROXIES    = join(",", local.trusted_proxies)
    VOIDKEYS_WITNESS            = join(",", [for witness in var.witnesses : "${witness.key} ${witness.url}"])
    VOIDKEYS_WITNESS_INTERVAL   = var.witness_interval
  } : name => value if value != null && value != "" }

  # ECS reads these from Secrets Manager as it starts a task, so Terraform never sees them.
  secret_arns = {
    init = { for secret in aws_secretsmanager_secret.admin_token : "VOIDKEYS_ADMIN_TOKEN" => secret.arn }
    serve = merge(
      { for sso in var.sso[*] : "VOIDKEYS_SSO_CLIENT_SECRET" => sso.client_secret_arn },
      { for arn in try(var.traces.headers_secret_arn[*], []) : "OTEL_EXPORTER_OTLP_HEADERS" => arn },
    )
  }
  secrets = { for task in local.task_names : task => [for name, arn in lookup(local.secret_arns, task, {}) : { name = name, valueFrom = arn }] }

  task_database = { for task in local.task_names : task => local.databases[task == "restore" ? local.newest : local.serving] }
  environment = { for task in local.task_names : task => merge(task == "serve" ? local.server_settings : {}, var.environment, {
    AWS_REGION                        = local.region
    VOIDKEYS_DATABASE_URL             = local.task_database[task].url
    VOIDKEYS_DATABASE_PASSWORD_SECRET = local.task_database[task].secret_arn
    VOIDKEYS_KMS_KEY                  = join(",", local.key_arns)
    VOIDKEYS_LISTEN                   = ":${local.balancers.internal.port}"
    VOIDKEYS_MAX_STORE_SIZE           = local.task_database[task].max_store_size
  }) }

  container_extras = {
    serve = {
      portMappings = [for balancer in local.balancers : { containerPort = balancer.port, hostPort = balancer.port, protocol = "tcp" }]
      healthCheck  = { command = ["CMD", "voidkeys", "health"], interval = 30, timeout = 10, retries = 3, startPeriod = 30 }

      # ECS sends SIGTERM after the target groups have drained, so there is no --drain-delay. Requests then
      # get 20 s and webhook attempts 10 s. An attempt that is killed before it is recorded is sent twice.
      stopTimeout = 60
    }
  }
}

resource "aws_ecs_cluster" "this" {
  name = var.name
}

resource "aws_cloudwatch_log_group" "task" {
  for_each = local.task_names

  name              = "/${var.name}/${each.key}"
  retention_in_days = var.log_retention_days
}

resource "aws_ecs_task_definition" "this" {
  for_each = local.task_names

  family                   = "${var.name}-${each.key}"
  requires_compatibilities = ["FARGATE"]
  network_mode             = "awsvpc"
  cpu                      = var.tasks.cpu
  memory                   = var.tasks.memory
  task_role_arn            = aws_iam_role.task[each.key].arn
  execution_role_arn       = aws_iam_role.execution[each.key].arn
  skip_destroy             = true # a rollback needs the revision before

  runtime_platform {
    operating_system_family = "LINUX"
    cpu_architecture        = var.tasks.architecture
  }

  # A dry run makes its store here, and release 0.1 its backup.
  volume {
    name = "tmp"
  }

  container_definitions = jsonencode([merge(
    {
      name                   = "voidkeys"
      image                  = local.images[each.key]
      essential              = true
      memory                 = var.tasks.memory
      command                = local.all_tasks[each.key].command
      environment            = [for name, value in local.environment[each.key] : { name = name, value = value }]
      user                   = "65532:65532"
      readonlyRootFilesystem = true
      mountPoints            = [{ sourceVolume = "tmp", containerPath = "/tmp", readOnly = false }]
      linuxParameters        = { capabilities = { add = [], drop = ["ALL"] } }
      ulimits                = [{ name = "core", softLimit = 0, hardLimit = 0 }] # a core dump would hold private keys
      logConfiguration = {
        logDriver = "awslogs"
        options = {
          awslogs-group         = aws_cloudwatch_log_group.task[each.key].name
          awslogs-region        = local.region
          awslogs-stream-prefix = each.key

          # An outage of CloudWatch must not stop the signing. Left out, the account's default would decide.
          mode            = "non-blocking"
          max-buffer-size = "25m"
        }
      }
    },
    try(local.container_extras[each.key], {}),
    { for member, list in { secrets = local.secrets[each.key] } : member => list if length(list) > 0 },
  )])

  # ECS must not start a task before its roles have their policies, nor a server before its mirror keeps versions.
  depends_on = [aws_iam_role_policy.task, aws_iam_role_policy.execution, aws_s3_bucket_versioning.mirror, aws_s3_bucket_policy.mirror]
}
