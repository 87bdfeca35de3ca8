mock_provider "aws" {
  source = "./tests/mocks"
}

run "a_migration_restores_with_its_own_key_and_cannot_init" {
  command = plan

  variables {
    kms_key_arns = ["arn:aws:kms:eu-west-2:111122223333:key/own"]
    restore_from = { backup = "s3://old/move.jsonl", key_lists = ["s3://old/void.json", "https://keys.example.com/api/projects/news/keys"] }
  }

  assert {
    condition     = length(aws_kms_key.wrap) == 0 && alltrue([for policy in aws_iam_role_policy.task : strcontains(policy.policy, var.kms_key_arns[0])])
    error_message = "Tasks must use the user's key."
  }
  assert {
    condition     = !contains(keys(aws_ecs_task_definition.this), "init") && output.admin_token_secret_arn == null
    error_message = "A restored store must have no init task and no new admin token."
  }
  assert {
    condition = jsondecode(aws_ecs_task_definition.this["restore"].container_definitions)[0].command == [
      "restore", "s3://old/move.jsonl", "--keys=s3://old/void.json", "--keys=https://keys.example.com/api/projects/news/keys",
    ]
    error_message = "The restore must get the backup and every list, and accept no loss."
  }
  assert {
    condition = flatten([
      for statement in jsondecode(aws_iam_role_policy.task["restore"].policy).Statement : statement.Resource if statement.Action == ["s3:GetObject"]
    ]) == ["${aws_s3_bucket.backups.arn}/*", "arn:aws:s3:::old/move.jsonl", "arn:aws:s3:::old/void.json"]
    error_message = "The restore may read only the named objects and our own backups, besides the mirror."
  }
}

run "a_planned_move_needs_no_lists" {
  command = plan

  variables {
    kms_key_arns = ["arn:aws:kms:eu-west-2:111122223333:key/own"]
    restore_from = { backup = "s3://old/move.jsonl", current = true }
  }

  assert {
    condition     = jsondecode(aws_ecs_task_definition.this["restore"].container_definitions)[0].command == ["restore", "s3://old/move.jsonl", "--current"]
    error_message = "The restore must be told that the backup is current."
  }
}
