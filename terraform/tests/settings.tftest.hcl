mock_provider "aws" {
  source = "./tests/mocks"
}

run "only_servers_get_sign_on_and_traces_with_their_secrets_and_routes" {
  command = plan
  variables {
    sso = {
      url               = "https://admin.example.com"
      issuer            = "https://login.example.com:8443/realms/a"
      client_id         = "voidkeys"
      client_secret_arn = "arn:aws:secretsmanager:eu-west-2:111122223333:secret:sso-AbCd12"
      roles             = ["security=admin@*", "cn=a,ou=b=read@void"]
      groups_claim      = "roles"
    }
    traces = {
      endpoint           = "http://collector.internal:4318"
      networks           = ["10.0.9.0/24"]
      headers_secret_arn = "arn:aws:secretsmanager:eu-west-2:111122223333:secret:otel-AbCd12"
    }
    secret_key_arns  = ["arn:aws:kms:eu-west-2:111122223333:key/secrets"]
    oidc_networks    = ["10.0.8.0/24"]
    trusted_proxies  = []
    portal_name      = "Acme keys"
    witness_interval = "5m"
  }

  assert {
    condition = length(setsubtract([
      { name = "OTEL_EXPORTER_OTLP_ENDPOINT", value = "http://collector.internal:4318" },
      { name = "VOIDKEYS_OIDC_NETWORKS", value = "10.0.8.0/24" },
      { name = "VOIDKEYS_PORTAL_NAME", value = "Acme keys" },
      { name = "VOIDKEYS_SSO_CLIENT_ID", value = "voidkeys" },
      { name = "VOIDKEYS_SSO_GROUPS_CLAIM", value = "roles" },
      { name = "VOIDKEYS_SSO_ISSUER", value = "https://login.example.com:8443/realms/a" },
      { name = "VOIDKEYS_SSO_ROLE", value = "security=admin@*,cn=a\\,ou=b=read@void" },
      { name = "VOIDKEYS_SSO_URL", value = "https://admin.example.com" },
      { name = "VOIDKEYS_WITNESS_INTERVAL", value = "5m" },
    ], jsondecode(aws_ecs_task_definition.this["serve"].container_definitions)[0].environment)) == 0
    error_message = "Servers must get each setting."
  }
  assert {
    condition     = !can(local.environment["serve"].VOIDKEYS_TRUSTED_PROXIES)
    error_message = "An empty list must trust no proxy."
  }
  assert {
    condition = jsondecode(aws_ecs_task_definition.this["serve"].container_definitions)[0].secrets == [
      { name = "OTEL_EXPORTER_OTLP_HEADERS", valueFrom = var.traces.headers_secret_arn },
      { name = "VOIDKEYS_SSO_CLIENT_SECRET", valueFrom = var.sso.client_secret_arn },
    ]
    error_message = "ECS must fetch both secrets."
  }
  assert {
    condition = alltrue([for arn in [var.sso.client_secret_arn, var.traces.headers_secret_arn, var.secret_key_arns[0]] : [
      for policy in concat(values(aws_iam_role_policy.task), values(aws_iam_role_policy.execution)) :
      policy.role if anytrue([for statement in jsondecode(policy.policy).Statement : contains(statement.Resource, arn)])
    ] == [aws_iam_role.execution["serve"].name]])
    error_message = "The role that starts servers, and no other, must be able to read the secrets."
  }
  assert {
    condition     = [for name, task in aws_ecs_task_definition.this : name if can(regex("SSO|OTEL", task.container_definitions))] == ["serve"]
    error_message = "Jobs sign nobody in, and send no traces."
  }
  assert {
    condition     = [for rule in aws_vpc_security_group_egress_rule.peers : "${rule.cidr_ipv4} ${rule.from_port}"] == ["10.0.8.0/24 443", "10.0.8.0/24 8443", "10.0.9.0/24 4318"]
    error_message = "Servers must reach the provider and the collector, on their ports alone."
  }
}

run "a_public_collector_repeats_no_rule_and_needs_no_secret" {
  command = plan
  variables {
    traces        = { endpoint = "https://collector.example.com/otlp", networks = ["0.0.0.0/0"] }
    oidc_networks = ["10.0.8.0/24"]
  }

  assert {
    condition     = keys(aws_vpc_security_group_egress_rule.peers) == ["10.0.8.0/24:443"] && length(local.secrets["serve"]) == 0
    error_message = "AWS refuses a rule that its group already has."
  }
}
