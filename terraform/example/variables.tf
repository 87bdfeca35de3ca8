variable "region" {
  description = "The Region of the VPC."
  type        = string
}

variable "image" {
  description = "The image, with a version tag or a digest."
  type        = string
}

variable "vpc_id" {
  description = "An existing VPC. Everything in it may reach the internal load balancer."
  type        = string
}

variable "public_subnet_ids" {
  description = "Two or more subnets with an internet gateway, each in its own zone."
  type        = list(string)
}

variable "private_subnet_ids" {
  description = "Two or more subnets with NAT, each in its own zone."
  type        = list(string)
}

variable "certificate_arn" {
  description = "An ACM certificate for the names of both load balancers."
  type        = string
}

variable "alarm_email" {
  description = "Who hears of alarms, once they have confirmed the subscription."
  type        = string
}

variable "deletion_protection" {
  description = "Apply false before a destroy."
  type        = bool
  default     = true
}

variable "generations" {
  description = "The databases, by number. The restore runbook sets this."
  type        = object({ serving = optional(number, 1), others = optional(set(number), []) })
  default     = {}
}

variable "mirror_prefix" {
  description = "Another folder for the mirror, after a rebuild or on going back to an earlier release."
  type        = string
  default     = null
}

variable "restore_image" {
  description = "Another image for the restore task, to go back to an earlier release."
  type        = string
  default     = null
}
