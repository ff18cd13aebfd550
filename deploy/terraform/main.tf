# Deploys Riffle's own template as a CloudFormation stack. Use it as it is, or as a module.

terraform {
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 6.0"
    }
  }
}

variable "release" {
  description = "A release's folder, which holds template.yaml and function.zip."
  type        = string
}

variable "code_bucket" {
  description = "A bucket of yours in the stack's region, for those two files. It must not be one that Riffle loads from."
  type        = string
}

variable "name" {
  description = "The stack's name."
  type        = string
  default     = "riffle"
}

variable "parameters" {
  description = "Any of the template's parameters."
  type        = map(string)
  default     = {}
}

locals {
  s3_host  = "s3.${data.aws_region.current.region}.${data.aws_partition.current.dns_suffix}"
  function = "${var.release}/function.zip"
  template = replace(
    file("${var.release}/template.yaml"),
    "CodeUri: function.zip",
    "CodeUri: s3://${var.code_bucket}/${aws_s3_object.function.key}",
  )
}

# Each key holds a hash, so that a new release updates the stack. The old object stays until that has succeeded,
# as a rollback needs it.
resource "aws_s3_object" "function" {
  bucket = var.code_bucket
  key    = "${var.name}/${filesha256(local.function)}.zip"
  source = local.function

  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_s3_object" "template" {
  bucket  = var.code_bucket
  key     = "${var.name}/${sha256(local.template)}.yaml"
  content = sensitive(local.template) # No secret, but too long to print in a plan.

  lifecycle {
    create_before_destroy = true
  }
}

data "aws_partition" "current" {}

data "aws_region" "current" {}

resource "aws_cloudformation_stack" "riffle" {
  name         = var.name
  template_url = "https://${local.s3_host}/${var.code_bucket}/${aws_s3_object.template.key}"
  parameters   = var.parameters
  capabilities = ["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"]
}

output "stack" {
  description = "The stack's outputs, such as DropFilesAt and Table."
  value       = aws_cloudformation_stack.riffle.outputs
}
