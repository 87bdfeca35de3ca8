locals {
  subnet_ids = concat(var.public_subnet_ids, var.private_subnet_ids)

  # Each load balancer can reach one listener. The public one has no route that takes a token.
  balancers = {
    public   = { port = 8081, subnet_ids = var.public_subnet_ids, certificate_arn = var.certificate_arn }
    internal = { port = 8080, subnet_ids = var.private_subnet_ids, certificate_arn = var.internal_certificate_arn != null ? var.internal_certificate_arn : var.certificate_arn }
  }

  # A load balancer takes any free address in its subnets, so no narrower range names it.
  trusted_proxies = var.trusted_proxies != null ? var.trusted_proxies : distinct(data.aws_subnet.given[*].cidr_block)

  # Jobs have their own group, which nothing may connect to.
  task_groups = toset(["serve", "jobs"])
  egress      = { for pair in setproduct(local.task_groups, range(length(var.egress))) : join("-", pair) => { group = pair[0], to = var.egress[pair[1]] } }
}

data "aws_subnet" "given" {
  count = length(local.subnet_ids)
  id    = local.subnet_ids[count.index]

  lifecycle {
    postcondition {
      condition     = self.vpc_id == var.vpc_id
      error_message = "${self.id} is in ${self.vpc_id}, and vpc_id is ${var.vpc_id}."
    }
  }
}

resource "aws_security_group" "balancer" {
  for_each = local.balancers

  name        = "${var.name}-${each.key}"
  description = "The ${each.key} load balancer"
  vpc_id      = var.vpc_id
}

resource "aws_security_group" "task" {
  for_each = local.task_groups

  name        = "${var.name}-${each.key}"
  description = "Tasks: ${each.key}"
  vpc_id      = var.vpc_id
}

resource "aws_security_group" "database" {
  name        = "${var.name}-database"
  description = "PostgreSQL"
  vpc_id      = var.vpc_id
}

resource "aws_vpc_security_group_ingress_rule" "receivers" {
  security_group_id = aws_security_group.balancer["public"].id
  cidr_ipv4         = "0.0.0.0/0"
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = 443
}

resource "aws_vpc_security_group_ingress_rule" "producers" {
  count = length(var.producer_cidrs)

  security_group_id = aws_security_group.balancer["internal"].id
  cidr_ipv4         = var.producer_cidrs[count.index]
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = 443
}

resource "aws_vpc_security_group_egress_rule" "balancer" {
  for_each = local.balancers

  security_group_id            = aws_security_group.balancer[each.key].id
  referenced_security_group_id = aws_security_group.task["serve"].id
  ip_protocol                  = "tcp"
  from_port                    = each.value.port
  to_port                      = each.value.port
}

resource "aws_vpc_security_group_ingress_rule" "serve" {
  for_each = local.balancers

  security_group_id            = aws_security_group.task["serve"].id
  referenced_security_group_id = aws_security_group.balancer[each.key].id
  ip_protocol                  = "tcp"
  from_port                    = each.value.port
  to_port                      = each.value.port
}

resource "aws_vpc_security_group_egress_rule" "https" {
  for_each = local.egress

  security_group_id = aws_security_group.task[each.value.group].id
  cidr_ipv4         = startswith(each.value.to, "pl-") ? null : each.value.to
  prefix_list_id    = startswith(each.value.to, "pl-") ? each.value.to : null
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = 443
}

resource "aws_vpc_security_group_egress_rule" "database" {
  for_each = local.task_groups

  security_group_id            = aws_security_group.task[each.key].id
  referenced_security_group_id = aws_security_group.database.id
  ip_protocol                  = "tcp"
  from_port                    = local.database_port
  to_port                      = local.database_port
}

resource "aws_vpc_security_group_ingress_rule" "database" {
  for_each = local.task_groups

  security_group_id            = aws_security_group.database.id
  referenced_security_group_id = aws_security_group.task[each.key].id
  ip_protocol                  = "tcp"
  from_port                    = local.database_port
  to_port                      = local.database_port
}

# Only servers send webhooks. In their own group, these rules could repeat one from var.egress, which AWS refuses.
resource "aws_security_group" "webhooks" {
  name        = "${var.name}-webhooks"
  description = "Webhooks from the servers"
  vpc_id      = var.vpc_id
}

resource "aws_vpc_security_group_egress_rule" "webhooks" {
  for_each = { for port in var.webhook_ports : tostring(port) => port }

  security_group_id = aws_security_group.webhooks.id
  cidr_ipv4         = "0.0.0.0/0"
  ip_protocol       = "tcp"
  from_port         = each.value
  to_port           = each.value
}

locals {
  # A URL's port is the one that it names, or else its scheme's.
  ports = { for name, url in { issuer = try(var.sso.issuer, "https://"), collector = try(var.traces.endpoint, "https://") } :
    name => try(tonumber(regex("^https?://[^/]+:(\\d+)(?:/|$)", url)[0]), startswith(url, "https:") ? 443 : 80)
  }
  server_peers = concat(
    setproduct(var.oidc_networks, [443, local.ports.issuer]),
    setproduct(try(var.traces.networks, []), [local.ports.collector]),
  )
}

# The servers' way to issuers in private networks and to the collector of traces, unless a rule for webhooks is the same.
resource "aws_vpc_security_group_egress_rule" "peers" {
  for_each = {
    for peer in distinct([for pair in local.server_peers : { network = pair[0], port = pair[1] }]) : "${peer.network}:${peer.port}" => peer
    if !(peer.network == "0.0.0.0/0" && contains(var.webhook_ports, peer.port))
  }

  security_group_id = aws_security_group.webhooks.id
  cidr_ipv4         = each.value.network
  ip_protocol       = "tcp"
  from_port         = each.value.port
  to_port           = each.value.port
}
