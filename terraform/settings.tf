# The variables that become settings of voidkeys itself. Those for the infrastructure are in variables.tf.

variable "witnesses" {
  description = "The witnesses that cosign the ledger, as for --witness. One on a port other than 443, or outside egress, needs its port in webhook_ports."
  type        = list(object({ key = string, url = string }))
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for witness in var.witnesses : can(regex("^[^\\s,+]+\\+[0-9a-f]{8}\\+[^\\s,]+ https?://[^\\s,]+$", "${witness.key} ${witness.url}"))])
    error_message = "Each witness needs its public key, as NAME+HASH+KEY, and its URL, with no spaces or commas."
  }
}

variable "witness_interval" {
  description = "The least time between requests to one witness, from all servers together, as for --witness-interval."
  type        = string
  default     = null

  validation {
    condition = var.witness_interval == null || try(
      timecmp(timeadd("2000-01-01T00:00:00Z", var.witness_interval), "2000-01-01T00:00:01Z") >= 0 &&
      timecmp(timeadd("2000-01-01T00:00:00Z", var.witness_interval), "2000-01-02T00:00:00Z") <= 0,
      false,
    )
    error_message = "witness_interval must be a duration from 1s to 24h."
  }
}

variable "portal_name" {
  description = "What the portal calls itself in place of voidkeys."
  type        = string
  default     = null
}

variable "public_portal" {
  description = "The public load balancer's address, such as https://keys.example.com. With it, that load balancer also serves the portal, to tenants alone."
  type        = string
  default     = null

  validation {
    condition     = var.public_portal == null || can(regex("^https://[A-Za-z0-9.-]+$", var.public_portal))
    error_message = "public_portal must be https:// and a host, with no port or path."
  }
}

variable "sso" {
  description = <<-EOT
    Single sign-on. url is the internal load balancer's HTTPS name, which people must reach from producer_cidrs. client_secret_arn
    is a secret of yours in Secrets Manager that holds only the client's secret; servers read it as they start. Each role is
    GROUP=SCOPE@PROJECT. Servers reach a public provider through egress or webhook_ports, and a private one through oidc_networks.
  EOT
  type = object({
    url               = string
    issuer            = string
    client_id         = string
    client_secret_arn = string
    roles             = list(string)
    groups_claim      = optional(string)
  })
  default = null

  validation {
    condition     = var.sso == null || can(regex("^https://[A-Za-z0-9.-]+$", var.sso.url)) && try(var.sso.url != var.public_portal, false)
    error_message = "sso.url must be https:// and the internal load balancer's name, with no port or path. The public one has no single sign-on."
  }
  validation {
    condition     = var.sso == null || can(regex("^https://\\S+$", var.sso.issuer)) && can(regex("\\S", var.sso.client_id))
    error_message = "sso needs the provider's https URL as issuer, and a client_id."
  }
  validation {
    condition     = var.sso == null || can(regex(local.secret_arn_pattern, var.sso.client_secret_arn))
    error_message = "sso.client_secret_arn must be the whole ARN of a secret in Secrets Manager, and not the secret itself."
  }
  validation {
    condition     = var.sso == null || try(length(var.sso.roles) > 0 && alltrue([for role in var.sso.roles : can(regex("^.+=[a-z]+@[^@=\\s]+$", role))]), false)
    error_message = "sso.roles needs at least one GROUP=SCOPE@PROJECT, such as security=admin@*."
  }
}

variable "oidc_networks" {
  description = "Private IPv4 ranges in which servers may reach the sign-in provider and issuers of JWTs, on port 443 and that of sso.issuer."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for cidr in var.oidc_networks : try(cidrnetmask(cidr) != "0.0.0.0", false)])
    error_message = "oidc_networks takes IPv4 ranges, such as 10.0.8.0/24, and not 0.0.0.0/0."
  }
}

variable "trusted_proxies" {
  description = <<-EOT
    The IPv4 ranges whose X-Forwarded-For is believed, by default the load balancers' subnets. A caller inside them can choose
    the address that the audit log records, so keep producers in other subnets. With [], it records the load balancer's.
  EOT
  type        = list(string)
  default     = null

  validation {
    condition     = alltrue([for cidr in coalesce(var.trusted_proxies, []) : try(cidrnetmask(cidr) != "0.0.0.0", false)])
    error_message = "trusted_proxies takes IPv4 ranges, such as 10.0.1.0/24, and not 0.0.0.0/0."
  }
}

variable "traces" {
  description = <<-EOT
    An OpenTelemetry collector: its OTLP/HTTP URL, the IPv4 ranges in which servers may reach its port, and a secret of yours in
    Secrets Manager that holds its headers, as name=value. Other OTEL_ variables, such as the sampler, go in environment.
  EOT
  type        = object({ endpoint = string, networks = list(string), headers_secret_arn = optional(string) })
  default     = null

  validation {
    condition     = var.traces == null || can(regex("^https?://[^\\s@?]+$", var.traces.endpoint))
    error_message = "traces.endpoint must be a URL with no user or query, such as http://collector.internal:4318."
  }
  validation {
    condition     = var.traces == null || try(length(var.traces.networks) > 0 && alltrue([for cidr in var.traces.networks : can(cidrnetmask(cidr))]), false)
    error_message = "traces.networks needs at least one IPv4 range, or servers could not reach the collector."
  }
  validation {
    condition     = alltrue([for arn in try(var.traces.headers_secret_arn[*], []) : can(regex(local.secret_arn_pattern, arn))])
    error_message = "traces.headers_secret_arn must be the whole ARN of a secret in Secrets Manager, and not the headers themselves."
  }
}

variable "secret_key_arns" {
  description = "The KMS keys that encrypt the secrets of sso and traces, if they are keys of your own."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for arn in var.secret_key_arns : can(regex("^arn:[a-z-]+:kms:[a-z0-9-]+:\\d{12}:key/[a-z0-9-]+$", arn))])
    error_message = "secret_key_arns takes the ARNs of keys, arn:aws:kms:REGION:ACCOUNT:key/ID."
  }
}

variable "environment" {
  description = <<-EOT
    More variables for every task, such as VOIDKEYS_KEY_LIFETIME. They are not secret. init takes the rotation policy from
    them. The rotation job runs daily, so keep every project's renew-before at several days.
  EOT
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition     = !anytrue([for name in keys(var.environment) : can(regex("^(AWS_REGION|VOIDKEYS_(DATABASE_URL|KMS_KEY|LISTEN|PUBLIC_LISTEN|AUTO_ROTATE|DRAIN_DELAY|TLS_CERT|TLS_KEY))$", name))])
    error_message = "environment cannot set the Region, the store, the listeners, the drain delay or auto-rotation: the module does."
  }
  validation {
    condition     = !anytrue([for name in keys(var.environment) : can(regex("^VOIDKEYS_(LEDGER_MIRROR|WITNESS|PUBLIC_PORTAL)$", name))])
    error_message = "environment cannot set the mirror, the witnesses or the public portal. Use mirror_prefix, witnesses and public_portal."
  }
  validation {
    condition     = !anytrue([for name in keys(var.environment) : can(regex("^VOIDKEYS_(SSO_.*|TRUSTED_PROXIES|PORTAL_NAME|WITNESS_INTERVAL)$|^OTEL_.*_ENDPOINT$", name))])
    error_message = "environment cannot set what sso, trusted_proxies, portal_name, witness_interval and traces do. Use those."
  }
  validation {
    condition     = !contains(keys(var.environment), "VOIDKEYS_MAX_STORE_SIZE")
    error_message = "environment cannot set the store's limit, which follows from the disk. Use database.max_storage_gib."
  }
  validation {
    condition     = !anytrue([for name in keys(var.environment) : can(regex("TOKEN$|PASSWORD|SECRET|^OTEL_.*_HEADERS$", name))])
    error_message = "environment is readable in the task definitions and the state, so it takes no token, password or secret. A collector's headers go in traces.headers_secret_arn."
  }
  validation {
    condition     = contains(["debug", "info", "warn"], lower(lookup(var.environment, "VOIDKEYS_LOG_LEVEL", "info")))
    error_message = "VOIDKEYS_LOG_LEVEL must be debug, info or warn, since an alarm counts the warning that a key is near its end."
  }
}

locals {
  secret_arn_pattern = "^arn:[a-z-]+:secretsmanager:[a-z0-9-]+:\\d{12}:secret:[\\w/+=.@-]+-[A-Za-z0-9]{6}$"
}
