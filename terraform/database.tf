resource "aws_db_subnet_group" "this" {
  name       = var.name
  subnet_ids = var.private_subnet_ids
}

moved {
  from = aws_db_instance.this
  to   = aws_db_instance.this["1"]
}

# One for each generation. A restore needs an empty database, and the old one is evidence. A switch
# changes nothing in the old one, which may be in no state to take a change.
resource "aws_db_instance" "this" {
  for_each = { for n in local.generations : tostring(n) => n == 1 ? var.name : "${var.name}-db${n}" }

  identifier     = each.value
  engine         = "postgres"
  engine_version = tostring(var.database.version)
  instance_class = var.database.instance_class

  allow_major_version_upgrade = true
  apply_immediately           = var.database.apply_immediately

  # RDS keeps the password in Secrets Manager and rotates it. It never reaches the state.
  db_name                     = "voidkeys"
  username                    = "voidkeys"
  manage_master_user_password = true

  # The standby is synchronous, so a failover cannot lose a key that was published.
  multi_az               = true
  publicly_accessible    = false
  port                   = local.database_port
  db_subnet_group_name   = aws_db_subnet_group.this.name
  vpc_security_group_ids = [aws_security_group.database.id]

  # The whole disk is allocated at once. RDS grows one too slowly for a busy producer, and a full one takes no revocation.
  storage_type          = "gp3"
  storage_encrypted     = true
  allocated_storage     = var.database.max_storage_gib
  max_allocated_storage = 0

  backup_retention_period   = var.database.backup_days
  copy_tags_to_snapshot     = true
  delete_automated_backups  = false
  deletion_protection       = var.deletion_protection
  skip_final_snapshot       = false
  final_snapshot_identifier = "${each.value}-final"

  lifecycle {
    # This stops the apply before any server is given a limit that its disk does not have.
    postcondition {
      condition     = self.allocated_storage >= var.database.max_storage_gib
      error_message = "RDS has yet to enlarge the disk of ${self.identifier}. Apply again after its maintenance window, or with database.apply_immediately."
    }
  }
}

locals {
  generations = setunion([var.generations.serving], var.generations.others)
  serving     = tostring(var.generations.serving)
  newest      = tostring(max(local.generations...))

  database_port = 5432
  databases = { for generation, instance in aws_db_instance.this : generation => {
    secret_arn = instance.master_user_secret[0].secret_arn
    url = format(
      "postgres://%s@%s:%d/%s?sslmode=verify-full&sslrootcert=/etc/ssl/certs/rds-global-bundle.pem",
      instance.username, instance.address, local.database_port, instance.db_name,
    )

    # voidkeys cannot see RDS's disk. The last quarter is for the write-ahead log, vacuuming and revocations.
    max_store_size = "${floor(instance.allocated_storage * 0.75)}GiB"
  } }
}
