mock_provider "aws" {
  source = "./tests/mocks"
}

run "the_defaults_are_safe" {
  command = plan

  # Keys and data
  assert {
    condition     = aws_kms_key.wrap[0].enable_key_rotation && aws_kms_key.wrap[0].deletion_window_in_days == 30 && aws_kms_key.wrap[0].multi_region
    error_message = "The key must rotate, be multi-Region, and take 30 days to delete."
  }
  assert {
    condition = alltrue([
      for statement in jsondecode(aws_kms_key.wrap[0].policy).Statement :
      can([statement.Condition.ArnEquals["aws:PrincipalArn"], statement.Condition.StringEquals["kms:EncryptionContext:voidkeys:purpose"]]) ||
      !can(regex("kms:(\\*|Decrypt|Encrypt|ReEncrypt|Generate|CreateGrant)", join(" ", statement.Action)))
    ])
    error_message = "Only named roles may use the key, and only with our encryption context."
  }
  assert {
    condition     = aws_db_instance.this["1"].storage_encrypted && aws_db_instance.this["1"].multi_az && !aws_db_instance.this["1"].publicly_accessible
    error_message = "The database must be encrypted, private and in two zones."
  }
  assert {
    condition     = aws_db_instance.this["1"].deletion_protection && !aws_db_instance.this["1"].skip_final_snapshot && aws_db_instance.this["1"].backup_retention_period == 35 && !aws_s3_bucket.backups.force_destroy
    error_message = "The database must be backed up, and it and the backups protected from deletion."
  }
  assert {
    condition     = aws_s3_bucket_public_access_block.backups.restrict_public_buckets && aws_s3_bucket_versioning.backups.versioning_configuration[0].status == "Enabled"
    error_message = "Backups must be private and versioned."
  }

  assert {
    condition     = aws_s3_bucket_public_access_block.mirror.restrict_public_buckets && aws_s3_bucket_versioning.mirror.versioning_configuration[0].status == "Enabled" && !aws_s3_bucket.mirror.force_destroy
    error_message = "The mirror must be private, versioned and protected from deletion."
  }
  assert {
    condition = alltrue([
      for statement in jsondecode(aws_s3_bucket_policy.mirror.policy).Statement :
      statement.Effect == "Deny" && contains(statement.Condition.ArnEquals["aws:PrincipalArn"], "arn:aws:iam::111122223333:role/${aws_iam_role.task["serve"].name}")
    ])
    error_message = "The mirror's policy must bind the servers."
  }
  assert {
    condition = alltrue([
      jsondecode(aws_s3_bucket_policy.mirror.policy).Statement[0].NotAction == ["s3:GetObject", "s3:ListBucket", "s3:PutObject", "s3:DeleteObject"],
      jsondecode(aws_s3_bucket_policy.mirror.policy).Statement[0].Resource == [aws_s3_bucket.mirror.arn, "${aws_s3_bucket.mirror.arn}/*"],
      jsondecode(aws_s3_bucket_policy.mirror.policy).Statement[1].Action == ["s3:DeleteObject"],
      jsondecode(aws_s3_bucket_policy.mirror.policy).Statement[1].NotResource == ["${aws_s3_bucket.mirror.arn}/*/tile/*.p/*", "${aws_s3_bucket.mirror.arn}/*/store/whole/*"],
    ])
    error_message = "No task may erase a version from the mirror, change how it keeps them, or delete anything but leftovers."
  }

  # Secrets
  assert {
    condition     = aws_db_instance.this["1"].manage_master_user_password && aws_db_instance.this["1"].password == null && aws_secretsmanager_secret_version.admin_token[0].secret_string == null
    error_message = "No secret may reach the state."
  }
  assert {
    condition = alltrue([for task in aws_ecs_task_definition.this : contains(jsondecode(task.container_definitions)[0].environment, {
      name  = "VOIDKEYS_DATABASE_URL"
      value = "postgres://voidkeys@database.example.com:5432/voidkeys?sslmode=verify-full&sslrootcert=/etc/ssl/certs/rds-global-bundle.pem"
    })])
    error_message = "Every task must verify the database's certificate, and have no password in its URL."
  }
  assert {
    condition     = [for name, task in aws_ecs_task_definition.this : name if strcontains(task.container_definitions, "ADMIN_TOKEN")] == ["init"]
    error_message = "Only init may be given the admin token."
  }
  assert {
    condition = [
      for policy in concat(values(aws_iam_role_policy.task), values(aws_iam_role_policy.execution)) :
      policy.role if strcontains(policy.policy, aws_secretsmanager_secret.admin_token[0].arn)
    ] == [aws_iam_role.execution["init"].name]
    error_message = "Only the role that starts init may read the admin token."
  }

  # IAM
  assert {
    condition = alltrue(flatten([
      for policy in concat(values(aws_iam_role_policy.task), values(aws_iam_role_policy.execution), [aws_iam_role_policy.scheduler]) : [
        for statement in jsondecode(policy.policy).Statement :
        !strcontains(join(" ", statement.Action), "*") && (!contains(statement.Resource, "*") || statement.Action == ["ecr:GetAuthorizationToken"])
      ]
    ]))
    error_message = "Policies must name their actions and resources."
  }
  assert {
    condition = alltrue(flatten([
      for policy in aws_iam_role_policy.task : [
        for statement in jsondecode(policy.policy).Statement :
        statement.Resource == [aws_kms_key.wrap[0].arn] && can(statement.Condition.StringEquals["kms:EncryptionContext:voidkeys:purpose"])
        if startswith(statement.Action[0], "kms:")
      ]
    ]))
    error_message = "KMS must be limited to the wrapping key and our encryption context."
  }
  assert {
    condition     = strcontains(aws_iam_role_policy.execution["serve"].policy, "\"arn:aws:ecr:eu-west-2:111122223333:repository/team/voidkeys\"")
    error_message = "ECS must be able to pull from the image's repository."
  }
  assert {
    condition = flatten(jsondecode(aws_iam_role_policy.scheduler.policy).Statement[*].Resource) == [
      "arn:aws:ecs:eu-west-2:111122223333:task-definition/backup:*", "arn:aws:ecs:eu-west-2:111122223333:task-definition/rotate:*",
      "arn:aws:iam::111122223333:role/backup", "arn:aws:iam::111122223333:role/backup-start",
      "arn:aws:iam::111122223333:role/rotate", "arn:aws:iam::111122223333:role/rotate-start",
    ]
    error_message = "The scheduler may start only its two jobs."
  }

  # The network
  assert {
    condition     = alltrue([for listener in aws_lb_listener.https : listener.protocol == "HTTPS" && startswith(listener.ssl_policy, "ELBSecurityPolicy-TLS13-1-2")])
    error_message = "The load balancers must speak TLS 1.2 or later."
  }
  assert {
    condition     = aws_lb.this["internal"].internal && aws_vpc_security_group_ingress_rule.producers[*].cidr_ipv4 == ["10.0.0.0/16"]
    error_message = "Only producers may reach the internal load balancer."
  }
  assert {
    condition = alltrue([
      contains(jsondecode(aws_ecs_task_definition.this["serve"].container_definitions)[0].command, "--public-listen=:8081"),
      [for target in aws_ecs_service.this.load_balancer : target.container_port if target.target_group_arn == aws_lb_listener.https["public"].default_action[0].target_group_arn] == [8081],
      [for rule in aws_vpc_security_group_ingress_rule.serve : [rule.from_port, rule.to_port] if rule.referenced_security_group_id == one(aws_lb.this["public"].security_groups)] == [[8081, 8081]],
    ])
    error_message = "The public load balancer must reach only --public-listen."
  }
  assert {
    condition     = toset(values(aws_vpc_security_group_ingress_rule.database)[*].referenced_security_group_id) == toset(values(aws_security_group.task)[*].id)
    error_message = "Only tasks may reach the database."
  }
  assert {
    condition     = !aws_ecs_service.this.network_configuration[0].assign_public_ip && aws_ecs_service.this.network_configuration[0].subnets == toset(var.private_subnet_ids)
    error_message = "Servers must be private, and spread over the zones."
  }
  assert {
    condition = (
      [for rule in aws_vpc_security_group_egress_rule.webhooks : [rule.security_group_id, rule.from_port, rule.to_port]] == [[aws_security_group.webhooks.id, 443, 443]] &&
      contains(aws_ecs_service.this.network_configuration[0].security_groups, aws_security_group.webhooks.id) &&
      !strcontains(local.job_network, aws_security_group.webhooks.id)
    )
    error_message = "Servers, and no job, may send webhooks, on port 443 alone."
  }

  assert {
    condition     = alltrue([for group in aws_lb_target_group.this : group.health_check[0].path == "/readyz?stale=ok"])
    error_message = "An outage of the database must not remove the servers that still hold the key list."
  }

  assert {
    condition     = local.environment["serve"].VOIDKEYS_TRUSTED_PROXIES == "10.0.0.0/24,10.0.1.0/24,10.0.2.0/24,10.0.3.0/24"
    error_message = "The audit log must have the caller's address, and not the load balancer's."
  }
  assert {
    condition     = length(aws_vpc_security_group_egress_rule.peers) == 0 && !can(regex("SSO|OTEL|OIDC|\"secrets\"|\"value\":\"\"", aws_ecs_task_definition.this["serve"].container_definitions))
    error_message = "What was not asked for must leave no rule, secret or empty variable."
  }

  # Tasks
  assert {
    condition     = jsondecode(aws_ecs_task_definition.this["serve"].container_definitions)[0].stopTimeout == 60
    error_message = "A server must have time to finish its requests and its webhook attempts."
  }
  assert {
    condition = alltrue([
      for container in [for task in aws_ecs_task_definition.this : jsondecode(task.container_definitions)[0]] :
      container.user == "65532:65532" && container.readonlyRootFilesystem && container.linuxParameters.capabilities.drop == ["ALL"]
    ])
    error_message = "Tasks must run unprivileged, on a read-only root."
  }
  assert {
    condition     = aws_appautoscaling_target.this.min_capacity == 2 && aws_ecs_service.this.deployment_minimum_healthy_percent == 100 && aws_ecs_service.this.deployment_circuit_breaker[0].rollback
    error_message = "Two servers must run through a deployment, and a bad one must roll back."
  }
  assert {
    condition = alltrue([
      contains(jsondecode(aws_ecs_task_definition.this["serve"].container_definitions)[0].command, "--auto-rotate=false"),
      aws_scheduler_schedule.this["rotate"].schedule_expression == "rate(1 day)",
      aws_scheduler_schedule.this["rotate"].target[0].ecs_parameters[0].task_definition_arn == aws_ecs_task_definition.this["rotate"].arn,
      aws_ecs_task_definition.this["rotate"].task_role_arn == aws_iam_role.task["rotate"].arn,
    ])
    error_message = "Rotation must be a daily job with its own role."
  }

  # Alarms
  assert {
    condition = toset([for alarm in aws_cloudwatch_metric_alarm.this : "${alarm.metric_name} ${alarm.comparison_operator} ${alarm.threshold} ${alarm.treat_missing_data}"]) == toset([
      "DueCheckFailed GreaterThanThreshold 0 notBreaching",
      "DueCheckFinished LessThanThreshold 1 breaching",
      "BackupFailed GreaterThanThreshold 0 notBreaching",
      "BackupFinished LessThanThreshold 1 breaching",
      "KMSRefused GreaterThanThreshold 0 notBreaching",
      "RowFailed GreaterThanThreshold 0 notBreaching",
      "RolledBack GreaterThanThreshold 0 notBreaching",
      "NotSigning GreaterThanThreshold 0 notBreaching",
      "WithoutMirror GreaterThanThreshold 0 notBreaching",
      "Suspended GreaterThanThreshold 0 notBreaching",
      "MirrorMended GreaterThanThreshold 0 notBreaching",
      "LedgerFailing GreaterThanThreshold 0 notBreaching",
      "LedgerDamaged GreaterThanThreshold 0 notBreaching",
      "MirrorFailing GreaterThanThreshold 0 notBreaching",
      "WitnessFailing GreaterThanThreshold 0 notBreaching",
      "TokenSlowed GreaterThanThreshold 0 notBreaching",
      "StorageLow GreaterThanThreshold 0 notBreaching",
      "LedgerRepaired GreaterThanThreshold 0 notBreaching",
      "RevokedTokenUsed GreaterThanThreshold 0 notBreaching",
      "KeyRevoked GreaterThanThreshold 0 notBreaching",
      "TokenRevoked GreaterThanThreshold 0 notBreaching",
      "KeptChanged GreaterThanThreshold 0 notBreaching",
      "TenantPaused GreaterThanThreshold 0 notBreaching",
      "FreeStorageSpace LessThanThreshold 26843545600 breaching",
      "EndpointPaused GreaterThanThreshold 0 notBreaching",
      "KeyNearItsEnd GreaterThanThreshold 0 notBreaching",
      "HTTPCode_Target_5XX_Count GreaterThanThreshold 0 notBreaching",
      "HTTPCode_ELB_5XX_Count GreaterThanThreshold 0 notBreaching",
      "HealthyHostCount LessThanThreshold 2 breaching",
    ])
    error_message = "An alarm is missing, or takes silence for health."
  }
  assert {
    condition     = alltrue([for alarm in aws_cloudwatch_metric_alarm.this : alarm.alarm_actions == toset([var.alarm_topic_arn])])
    error_message = "Every alarm must tell someone."
  }
}
