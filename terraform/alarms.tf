locals {
  namespace = "voidkeys/${var.name}"

  # A line counts if it has all the members of any one match. A star stands for any text.
  cannot_start = "cannot open the store yet; answering 503 until it can be"
  log_metrics = {
    DueCheckFinished = { task = "rotate", matches = [{ msg = "due check finished" }] }
    DueCheckFailed   = { task = "rotate", matches = [{ msg = "due check failed" }] }
    BackupFinished   = { task = "backup", matches = [{ msg = "backup finished" }] }
    BackupFailed     = { task = "backup", matches = [{ msg = "backup failed" }] }
    KeyNearItsEnd    = { task = "serve", matches = [{ msg = "key is near its end and has no successor" }] }
    EndpointPaused   = { task = "serve", matches = [{ msg = "audit", action = "endpoint.paused" }] }
    KMSRefused       = { task = "serve", matches = [{ msg = "KMS refuses the wrapping key; signing has stopped" }, { msg = local.cannot_start, error = "*KMS refused*" }] }
    RowFailed        = { task = "serve", matches = [{ msg = "integrity failure" }] }
    RolledBack       = { task = "serve", matches = [{ error = "*rolled-back database*" }, { msg = "the store was rolled back*" }] }
    NotSigning       = { task = "serve", matches = [{ msg = "not signing*" }] }
    WithoutMirror    = { task = "serve", matches = [{ msg = "signing on an operator's word*" }] }
    Suspended        = { task = "serve", matches = [{ msg = "tokens are suspended and endpoints are held*" }] }
    MirrorMended     = { task = "serve", matches = [{ msg = "mended a file of the mirror" }] }
    LedgerFailing    = { task = "serve", matches = [{ msg = "cannot append to the ledger; signing has stopped" }] }
    LedgerDamaged    = { task = "serve", matches = [{ msg = "the ledger is damaged; appends and checkpoints have stopped" }] }
    MirrorFailing    = { task = "serve", matches = [{ msg = "cannot keep the ledger's mirror" }] }
    WitnessFailing   = { task = "serve", matches = [{ msg = "a witness does not cosign" }] }
    TokenSlowed      = { task = "serve", matches = [{ msg = "the store is near its limit; slowing a token that is filling it" }] }
    StorageLow       = { task = "serve", matches = [{ msg = "the store is nearly full; refusing events and recording no signatures" }] }
    LedgerRepaired   = { task = "serve", matches = [{ msg = "the ledger's index is damaged; rebuilding it" }, { msg = "a summary of the ledger was damaged*" }] }
    RevokedTokenUsed = { task = "serve", matches = [{ msg = "a revoked token was used" }] }
    KeyRevoked       = { task = "serve", matches = [{ msg = "audit", action = "key.revoked" }] }
    TokenRevoked     = { task = "serve", matches = [{ msg = "audit", action = "token.revoked" }] }
    KeptChanged      = { task = "serve", matches = [{ msg = "audit", action = "key.kept" }] }
    TenantPaused     = { task = "serve", matches = [{ msg = "audit", action = "tenant.paused" }] }
  }

  # Each of these fires on one line. Most are logged only when a fault begins.
  line_alarms = {
    rotation-failed  = { metric = "DueCheckFailed", text = "The rotation job failed." }
    backup-failed    = { metric = "BackupFailed", text = "The backup job failed, or found the store damaged." }
    key-near-its-end = { metric = "KeyNearItsEnd", text = "A key is near its end and has no successor. Run the rotate task." }
    endpoint-paused  = { metric = "EndpointPaused", text = "A webhook endpoint was paused, and stays so until it is resumed." }
    kms-refused      = { metric = "KMSRefused", text = "KMS refuses the wrapping key, so nothing is signed. Enable the key, or restore access to it." }
    row-failed       = { metric = "RowFailed", text = "A row of the database was altered, removed or put back. Treat it as a break-in." }
    rolled-back      = { metric = "RolledBack", text = "The database has lost some of its past, and maybe a revocation. Keep the running servers, and restore from the mirror." }
    not-signing      = { metric = "NotSigning", text = "A server does not sign, because it cannot compare the store with the mirror, or the audit log is damaged. Run doctor." }
    without-mirror   = { metric = "WithoutMirror", text = "A server signs on an operator's word, and would not notice a rollback. Bring the mirror back." }
    suspended        = { metric = "Suspended", text = "Tokens are suspended and endpoints held after a restore or a repair. Run resume." }
    mirror-mended    = { metric = "MirrorMended", text = "A file of the mirror was lost or altered, and a server has mended it. Find out who else writes the bucket." }
    ledger-failing   = { metric = "LedgerFailing", text = "A server cannot append to the ledger, so signing gets 503. Check the database." }
    ledger-damaged   = { metric = "LedgerDamaged", text = "The ledger was altered, so signing has stopped. Treat it as a break-in, and run ledger repair." }
    mirror-stale     = { metric = "MirrorFailing", text = "A server cannot bring the mirror up to date, so a restore would lack the newest changes and entries." }
    witness-failing  = { metric = "WitnessFailing", text = "A witness does not cosign." }
    token-slowed     = { metric = "TokenSlowed", text = "The store is near its limit, and a token that is filling it gets 429. The line with 'slowing a token' names it. Revoke it, or raise database.max_storage_gib." }
    storage-low      = { metric = "StorageLow", text = "The store is nearly full, so events and signatures are refused. Raise database.max_storage_gib." }

    ledger-repaired    = { metric = "LedgerRepaired", text = "The ledger's index or a summary was damaged, and is made again. Run ledger verify, and find out who else writes the database." }
    revoked-token-used = { metric = "RevokedTokenUsed", text = "A revoked token was used, by a thief or by a program that lacks its new one. The line with 'a revoked token was used' says from where." }
    key-revoked        = { metric = "KeyRevoked", text = "A key was revoked. Unless you know why, look for key.revoked in audit list." }
    token-revoked      = { metric = "TokenRevoked", text = "A token was revoked. Unless you know why, look for token.revoked in audit list." }
    kept-changed       = { metric = "KeptChanged", text = "What a revoked key keeps was changed, so void signatures may count again. Look for key.kept in audit list." }
    tenant-paused      = { metric = "TenantPaused", text = "A tenant was paused, and stays so until it is resumed." }
  }

  # An alarm with "below" fires when its metric is under that for all its periods, or is missing.
  # Any other fires when its metric counts something in each of them.
  alarms = merge(
    { for name, alarm in local.line_alarms : name => {
      text      = "${alarm.text} Read the log group /${var.name}/${local.log_metrics[alarm.metric].task}. This alarm ends by itself, even if the fault lasts."
      namespace = local.namespace, metric = alarm.metric, period = 300, periods = 1
    } },
    {
      rotation-missing = {
        text      = "The rotation job has not succeeded for 26 hours. Check its schedule and its stopped tasks."
        namespace = local.namespace, metric = "DueCheckFinished", period = 3600, periods = 26, below = 1
      }
      backup-missing = {
        text      = "No backup has succeeded for ${var.backups.every_hours + 2} hours. Check the job's schedule and its stopped tasks."
        namespace = local.namespace, metric = "BackupFinished", period = 3600, periods = var.backups.every_hours + 2, below = 1
      }
      disk-low = {
        text       = "The database's disk has less than an eighth free, and a full one takes no revocation. Raise database.max_storage_gib."
        namespace  = "AWS/RDS", metric = "FreeStorageSpace", statistic = "Minimum", period = 60, periods = 5, below = var.database.max_storage_gib * pow(2, 30) / 8
        dimensions = { DBInstanceIdentifier = aws_db_instance.this[local.serving].identifier }
      }
    },
    { for name, _ in local.balancers : "${name}-server-5xx" => {
      text       = "Servers answer with 5xx. Read the log group /${var.name}/serve."
      namespace  = "AWS/ApplicationELB", metric = "HTTPCode_Target_5XX_Count", period = 300, periods = 1
      dimensions = { LoadBalancer = aws_lb.this[name].arn_suffix }
    } },
    { for name, _ in local.balancers : "${name}-balancer-5xx" => {
      text       = "The load balancer gets no answer from the servers. Check the service's events."
      namespace  = "AWS/ApplicationELB", metric = "HTTPCode_ELB_5XX_Count", period = 300, periods = 2
      dimensions = { LoadBalancer = aws_lb.this[name].arn_suffix }
    } },
    { for name, _ in local.balancers : "${name}-unhealthy" => {
      text       = "Fewer than ${var.tasks.min} servers are ready. Check the service's events and the log group /${var.name}/serve."
      namespace  = "AWS/ApplicationELB", metric = "HealthyHostCount", statistic = "Minimum", period = 60, periods = 5, below = var.tasks.min
      dimensions = { LoadBalancer = aws_lb.this[name].arn_suffix, TargetGroup = aws_lb_target_group.this[name].arn_suffix }
    } },
  )
}

resource "aws_cloudwatch_log_metric_filter" "this" {
  for_each = local.log_metrics

  name           = each.key
  log_group_name = aws_cloudwatch_log_group.task[each.value.task].name
  pattern = format("{ %s }", join(" || ", [
    for match in each.value.matches : "(${join(" && ", [for field, value in match : "$.${field} = \"${value}\""])})"
  ]))

  metric_transformation {
    namespace = local.namespace
    name      = each.key
    value     = "1"
  }
}

resource "aws_cloudwatch_metric_alarm" "this" {
  for_each = local.alarms

  alarm_name          = "${var.name}-${each.key}"
  alarm_description   = each.value.text
  namespace           = each.value.namespace
  metric_name         = each.value.metric
  dimensions          = try(each.value.dimensions, null)
  statistic           = try(each.value.statistic, "Sum")
  period              = each.value.period
  evaluation_periods  = each.value.periods
  threshold           = try(each.value.below, 0)
  comparison_operator = can(each.value.below) ? "LessThanThreshold" : "GreaterThanThreshold"
  treat_missing_data  = can(each.value.below) ? "breaching" : "notBreaching"
  alarm_actions       = [var.alarm_topic_arn]
  ok_actions          = [var.alarm_topic_arn]

  # Made any earlier, the alarms for missing data would fire during the first apply.
  depends_on = [aws_ecs_service.this, aws_scheduler_schedule.this]
}
