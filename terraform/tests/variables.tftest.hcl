mock_provider "aws" {
  source = "./tests/mocks"
}

run "a_missing_certificate_is_refused" {
  command = plan
  variables {
    certificate_arn = null
  }
  expect_failures = [var.certificate_arn]
}

run "certificates_that_cannot_work_are_refused" {
  command = plan
  variables {
    certificate_arn          = "arn:aws:acm:us-east-1:111122223333:certificate/1"
    internal_certificate_arn = ""
  }
  expect_failures = [var.certificate_arn, var.internal_certificate_arn]
}

run "one_subnet_is_refused" {
  command = plan
  variables {
    public_subnet_ids  = ["subnet-1"]
    private_subnet_ids = ["subnet-3", "subnet-3"]
  }
  expect_failures = [var.public_subnet_ids, var.private_subnet_ids]
}

run "subnets_in_one_zone_are_refused" {
  command = plan
  override_data {
    target = data.aws_subnet.given[3]
    values = { vpc_id = "vpc-1", availability_zone = "eu-west-2a" }
  }
  expect_failures = [aws_lb.this]
}

run "subnets_of_another_vpc_are_refused" {
  command = plan
  variables {
    vpc_id = "vpc-2"
  }
  expect_failures = [data.aws_subnet.given]
}

run "unsafe_settings_are_refused" {
  command = plan
  variables {
    name               = "Void Keys"
    image              = "registry.example.com:5000/voidkeys"
    producer_cidrs     = ["0.0.0.0/0"]
    alarm_topic_arn    = ""
    kms_key_arns       = ["alias/voidkeys"]
    operator_role_arns = ["arn:aws:iam::111122223333:role/*"]
    environment        = { VOIDKEYS_ADMIN_TOKEN = "readable" }
    egress             = []
    webhook_ports      = [443, 0]
    tasks              = { min = 1 }
    database           = { backup_days = 0 }
    generations        = { serving = 0 }
    backups            = { every_hours = 0.5 }
    mirror_prefix      = "../other"

    mirror_history_days = 1

    witnesses     = [{ key = "witness.example.org", url = "https://witness.example.org" }]
    public_portal = "http://keys.example.com"
    restore_image = "voidkeys"

    witness_interval = "25h"
    oidc_networks    = ["0.0.0.0/0"]
    trusted_proxies  = ["0.0.0.0/0"]
    secret_key_arns  = ["alias/secrets"]
    traces           = { endpoint = "https://user:password@collector.example.com", networks = ["10.0.0.0/8"] }
  }
  expect_failures = [
    var.name, var.image, var.producer_cidrs, var.alarm_topic_arn, var.kms_key_arns, var.operator_role_arns, var.environment, var.egress, var.webhook_ports,
    var.tasks, var.database, var.generations, var.backups, var.mirror_prefix, var.mirror_history_days, var.witnesses, var.public_portal, var.restore_image,
    var.witness_interval, var.oidc_networks, var.trusted_proxies, var.secret_key_arns, var.traces,
  ]
}

run "a_log_level_that_silences_an_alarm_is_refused" {
  command = plan
  variables {
    environment = { VOIDKEYS_LOG_LEVEL = "ERROR" }
  }
  expect_failures = [var.environment]
}

run "a_restore_without_key_lists_is_refused" {
  command = plan
  variables {
    kms_key_arns = ["arn:aws:kms:eu-west-2:111122223333:key/own"]
    restore_from = { backup = "s3://old/move.jsonl" }
  }
  expect_failures = [var.restore_from]
}

run "a_restore_without_its_key_is_refused" {
  command = plan
  variables {
    restore_from = { backup = "s3://old/move.jsonl", accept_loss = true }
  }
  expect_failures = [var.restore_from]
}

run "secrets_in_the_open_are_refused" {
  command = plan
  variables {
    environment = { OTEL_EXPORTER_OTLP_TRACES_HEADERS = "key=readable" }
    traces      = { endpoint = "https://collector.example.com", networks = ["10.0.0.0/8"], headers_secret_arn = "key=readable" }
    sso         = { url = "https://admin.example.com", issuer = "https://login.example.com", client_id = "a", client_secret_arn = "readable", roles = ["a=read@*"] }
  }
  expect_failures = [var.environment, var.traces, var.sso]
}

run "a_limit_apart_from_the_disk_is_refused" {
  command = plan
  variables {
    environment = { VOIDKEYS_MAX_STORE_SIZE = "1TiB" }
  }
  expect_failures = [var.environment]
}
