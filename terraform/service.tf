resource "aws_ecs_service" "this" {
  name            = var.name
  cluster         = aws_ecs_cluster.this.arn
  task_definition = aws_ecs_task_definition.this["serve"].arn
  launch_type     = "FARGATE"
  desired_count   = var.tasks.min

  # Old tasks stay until new ones are ready. If those never are, ECS goes back to the old definition. That
  # does not undo a migration: an older release does not work on a migrated store.
  deployment_minimum_healthy_percent = 100
  deployment_maximum_percent         = 200
  health_check_grace_period_seconds  = 60
  availability_zone_rebalancing      = "ENABLED"
  wait_for_steady_state              = true

  deployment_circuit_breaker {
    enable   = true
    rollback = true
  }

  network_configuration {
    subnets          = var.private_subnet_ids
    security_groups  = [aws_security_group.task["serve"].id, aws_security_group.webhooks.id]
    assign_public_ip = false
  }

  dynamic "load_balancer" {
    for_each = local.balancers

    content {
      target_group_arn = aws_lb_target_group.this[load_balancer.key].arn
      container_name   = "voidkeys"
      container_port   = load_balancer.value.port
    }
  }

  lifecycle {
    ignore_changes = [desired_count] # autoscaling sets it

    # A service that was rolled back is steady too, and the jobs must not move on without it.
    postcondition {
      condition     = self.task_definition == aws_ecs_task_definition.this["serve"].arn
      error_message = "ECS rolled the servers back. Read the log group /${var.name}/serve, remove the cause and apply again."
    }
  }

  # A server exits if it finds no store.
  depends_on = [
    terraform_data.store,
    aws_lb_listener.https,
    aws_vpc_security_group_egress_rule.balancer,
    aws_vpc_security_group_egress_rule.peers,
    aws_vpc_security_group_egress_rule.webhooks,
    aws_vpc_security_group_ingress_rule.serve,
  ]
}

resource "aws_appautoscaling_target" "this" {
  service_namespace  = "ecs"
  scalable_dimension = "ecs:service:DesiredCount"
  resource_id        = "service/${aws_ecs_cluster.this.name}/${aws_ecs_service.this.name}"
  min_capacity       = var.tasks.min
  max_capacity       = var.tasks.max
}

resource "aws_appautoscaling_policy" "cpu" {
  name               = "${var.name}-cpu"
  policy_type        = "TargetTrackingScaling"
  service_namespace  = aws_appautoscaling_target.this.service_namespace
  scalable_dimension = aws_appautoscaling_target.this.scalable_dimension
  resource_id        = aws_appautoscaling_target.this.resource_id

  target_tracking_scaling_policy_configuration {
    target_value       = 50 # leaves room to lose one zone of two
    scale_in_cooldown  = 300
    scale_out_cooldown = 60

    predefined_metric_specification {
      predefined_metric_type = "ECSServiceAverageCPUUtilization"
    }
  }
}
