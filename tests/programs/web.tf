terraform {
  required_providers {
    kubernetes = { source = "registry.terraform.io/hashicorp/kubernetes" }
  }
}

variable "namespace" { type = string }

resource "kubernetes_namespace_v1" "own" {
  metadata { name = var.namespace }
}

resource "kubernetes_config_map_v1" "settings" {
  metadata {
    name      = "settings"
    namespace = kubernetes_namespace_v1.own.id
    labels    = { tier = "front" }
  }
  data = { colour = "green" }
}

resource "kubernetes_service_v1" "front" {
  metadata {
    name      = "front"
    namespace = kubernetes_namespace_v1.own.id
  }
  spec {
    selector = kubernetes_config_map_v1.settings.metadata[0].labels
    port { port = 8080 }
  }
}

resource "kubernetes_manifest" "account" {
  manifest = {
    apiVersion = "v1"
    kind       = "ServiceAccount"
    metadata   = { name = "front", namespace = var.namespace, labels = { tier = "front" } }
  }
  depends_on = [kubernetes_namespace_v1.own]
}
