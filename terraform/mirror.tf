# The mirror is a continuous backup, and shows a database that was put back, so a server must not be able to erase it.
# Servers do replace files, to update or to mend them, and versioning keeps what they replaced.
resource "aws_s3_bucket" "mirror" {
  bucket_prefix = "${var.name}-mirror-"
  force_destroy = !var.deletion_protection
}

resource "aws_s3_bucket_versioning" "mirror" {
  bucket = aws_s3_bucket.mirror.id

  versioning_configuration {
    status = "Enabled"
  }
}

resource "aws_s3_bucket_public_access_block" "mirror" {
  bucket = aws_s3_bucket.mirror.id

  block_public_acls       = true
  block_public_policy     = true
  ignore_public_acls      = true
  restrict_public_buckets = true
}

# Of two rules for one object, S3 applies the one that expires it sooner.
resource "aws_s3_bucket_lifecycle_configuration" "mirror" {
  bucket = aws_s3_bucket.mirror.id

  # A rebuild needs these if a thief has overwritten the mirror.
  rule {
    id     = "replaced-files"
    status = "Enabled"
    filter {}

    noncurrent_version_expiration {
      noncurrent_days = var.mirror_history_days
    }
    expiration {
      expired_object_delete_marker = true
    }
  }

  # These are replaced every few seconds, and S3 throttles a bucket that has millions of versions of one object.
  # A rebuild takes its checkpoint from the operator.
  dynamic "rule" {
    for_each = ["checkpoint", "store/head.json"]

    content {
      id     = "replaced-${basename(rule.value)}"
      status = "Enabled"

      filter {
        prefix = "${var.mirror_prefix}/${rule.value}"
      }
      noncurrent_version_expiration {
        noncurrent_days = 3
      }
    }
  }

  # S3 refuses two changes to a bucket at once.
  depends_on = [aws_s3_bucket_versioning.mirror, aws_s3_bucket_policy.mirror]
}

# This holds even if someone attaches a broad policy to a task's role.
resource "aws_s3_bucket_policy" "mirror" {
  bucket = aws_s3_bucket.mirror.id
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Sid       = "TasksCannotErase"
      Effect    = "Deny"
      Principal = "*"
      NotAction = ["s3:GetObject", "s3:ListBucket", "s3:PutObject", "s3:DeleteObject"]
      Resource  = [aws_s3_bucket.mirror.arn, "${aws_s3_bucket.mirror.arn}/*"]
      Condition = { ArnEquals = { "aws:PrincipalArn" = local.task_role_arns } }
      }, {
      Sid         = "TasksDiscardOnlyLeftovers"
      Effect      = "Deny"
      Principal   = "*"
      Action      = ["s3:DeleteObject"]
      NotResource = local.mirror_leftovers
      Condition   = { ArnEquals = { "aws:PrincipalArn" = local.task_role_arns } }
    }]
  })

  # S3 refuses two changes to a bucket at once.
  depends_on = [aws_s3_bucket_public_access_block.mirror]
}

locals {
  mirror = "s3://${aws_s3_bucket.mirror.bucket}/${var.mirror_prefix}"

  # Outdated partial tiles, and copies of the store that were never finished. Deleting one leaves its version.
  mirror_leftovers = [for files in ["tile/*.p/*", "store/whole/*"] : "${aws_s3_bucket.mirror.arn}/*/${files}"]
}
