mock_provider "aws" {
  source = "./tests/mocks"
}

override_resource {
  override_during = plan
  target          = aws_db_instance.this["2"]
  values = {
    address            = "second.example.com"
    master_user_secret = [{ secret_arn = "arn:aws:secretsmanager:eu-west-2:111122223333:secret:second", kms_key_id = "", secret_status = "active" }]
  }
}

run "backups_are_daily_and_kept_and_only_the_restore_task_gets_a_new_database" {
  command = plan
  variables {
    generations   = { serving = 1, others = [2] }
    restore_image = "111122223333.dkr.ecr.eu-west-2.amazonaws.com/earlier:1"
  }

  assert {
    condition = alltrue([
      aws_scheduler_schedule.this["backup"].schedule_expression == "rate(24 hours)",
      aws_scheduler_schedule.this["backup"].target[0].ecs_parameters[0].task_definition_arn == aws_ecs_task_definition.this["backup"].arn,
      aws_cloudwatch_metric_alarm.this["backup-missing"].evaluation_periods == 26,
    ])
    error_message = "A backup must be made daily, and missed soon after."
  }
  assert {
    condition     = [for rule in aws_s3_bucket_lifecycle_configuration.backups.rule : [length(rule.abort_incomplete_multipart_upload), length(rule.expiration)]] == [[1, 0]]
    error_message = "Incomplete uploads must be cleared away, and backups kept."
  }
  assert {
    condition     = [for name, task in aws_ecs_task_definition.this : name if strcontains(task.container_definitions, "second")] == ["restore"]
    error_message = "Until the switch, only the restore task may use the new database."
  }
  assert {
    condition = alltrue([
      [for name, task in aws_ecs_task_definition.this : name if strcontains(task.container_definitions, var.restore_image)] == ["restore"],
      [for name, policy in aws_iam_role_policy.execution : name if strcontains(policy.policy, "repository/earlier")] == ["restore"],
    ])
    error_message = "Only the restore task may run restore_image, and ECS must be able to pull it."
  }
  assert {
    condition     = output.mirror == "s3://mirror/ledger-1" && local.environment["serve"].VOIDKEYS_MAX_STORE_SIZE == "150GiB"
    error_message = "Servers must keep their mirror, and know the size of the disk."
  }
  assert {
    condition = alltrue(concat(
      [for database in aws_db_instance.this : database.allocated_storage == 200 && database.max_allocated_storage == 0 && database.apply_immediately],
      [local.environment["restore"].VOIDKEYS_MAX_STORE_SIZE == "150GiB"],
    ))
    error_message = "Every generation must have the disk that its limit counts on, without waiting for RDS to grow it."
  }
  assert {
    condition     = jsondecode(aws_ecs_task_definition.this["restore"].container_definitions)[0].command == ["restore", "--ledger=s3://mirror/ledger-1"]
    error_message = "By itself, the restore task must restore from the mirror."
  }
  assert {
    condition = alltrue([for task in ["serve", "restore"] : contains(jsondecode(aws_iam_role_policy.task[task].policy).Statement, {
      Effect = "Allow", Action = ["s3:GetObject", "s3:PutObject"], Resource = ["${aws_s3_bucket.mirror.arn}/*"]
    })])
    error_message = "Servers must be able to mend the mirror, and a restore to take it over."
  }
  assert {
    condition = alltrue([
      [for rule in aws_s3_bucket_lifecycle_configuration.mirror.rule : rule.noncurrent_version_expiration[0].noncurrent_days] == [90, 3, 3],
      [for i in [1, 2] : aws_s3_bucket_lifecycle_configuration.mirror.rule[i].filter[0].prefix] == ["ledger-1/checkpoint", "ledger-1/store/head.json"],
    ])
    error_message = "Old checkpoints must expire soon, and what a thief overwrites must stay."
  }
}

run "a_switch_keeps_the_mirror_and_takes_the_alarm_along" {
  command = plan
  variables {
    generations = { serving = 2, others = [1] }
  }

  assert {
    condition     = alltrue([for task in aws_ecs_task_definition.this : strcontains(task.container_definitions, "@second.example.com")])
    error_message = "Every task must use the new database."
  }
  assert {
    condition     = local.environment["serve"].VOIDKEYS_LEDGER_MIRROR == "s3://mirror/ledger-1" && aws_cloudwatch_metric_alarm.this["disk-low"].dimensions.DBInstanceIdentifier == "voidkeys-db2"
    error_message = "The mirror must go on in its place, and the new disk needs the alarm."
  }
  assert {
    condition     = [for database in aws_db_instance.this : [database.deletion_protection, database.final_snapshot_identifier]] == [[true, "voidkeys-final"], [true, "voidkeys-db2-final"]]
    error_message = "The old database must stay protected, and each needs its own final snapshot."
  }
}

run "settings_reach_their_resources" {
  command = plan
  variables {
    backups       = { every_hours = 1, keep_days = 90 }
    mirror_prefix = "own/2027"
    database      = { version = 18, apply_immediately = false, max_storage_gib = 1000 }
    tasks         = { architecture = "ARM64" }
    public_portal = "https://keys.example.com"
    witnesses     = [{ key = "a+1a2b3c4d+BA+b", url = "https://a.example" }, { key = "b+1a2b3c4d+BAbc", url = "https://b.example" }]
  }

  assert {
    condition = alltrue([
      aws_scheduler_schedule.this["backup"].schedule_expression == "rate(1 hour)",
      aws_cloudwatch_metric_alarm.this["backup-missing"].evaluation_periods == 3,
      aws_s3_bucket_lifecycle_configuration.backups.rule[1].expiration[0].days == 90,
    ])
    error_message = "The schedule, its alarm and the expiry must follow var.backups."
  }
  assert {
    condition     = alltrue([for database in aws_db_instance.this : database.engine_version == "18" && database.allow_major_version_upgrade && !database.apply_immediately])
    error_message = "RDS refuses a higher major version unless it is told to allow one."
  }
  assert {
    condition     = aws_db_instance.this["1"].allocated_storage == 1000 && aws_cloudwatch_metric_alarm.this["disk-low"].threshold == 125 * pow(2, 30)
    error_message = "The disk and its alarm must follow the size."
  }
  assert {
    condition     = alltrue([for task in aws_ecs_task_definition.this : task.runtime_platform[0].cpu_architecture == "ARM64"])
    error_message = "Every task must run on the image's architecture."
  }
  assert {
    condition = length(setsubtract([
      { name = "VOIDKEYS_LEDGER_MIRROR", value = "s3://mirror/own/2027" },
      { name = "VOIDKEYS_MAX_STORE_SIZE", value = "750GiB" },
      { name = "VOIDKEYS_PUBLIC_PORTAL", value = "https://keys.example.com" },
      { name = "VOIDKEYS_WITNESS", value = "a+1a2b3c4d+BA+b https://a.example,b+1a2b3c4d+BAbc https://b.example" },
    ], jsondecode(aws_ecs_task_definition.this["serve"].container_definitions)[0].environment)) == 0
    error_message = "Servers must get the mirror, the store's size, the portal and the witnesses."
  }
}
