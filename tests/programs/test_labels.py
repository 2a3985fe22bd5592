"""An ordinary suite for the Kubernetes client, which knows nothing of what runs it."""

import pytest
from kubernetes import client, config, watch

LABELS = {"app": "web"}


@pytest.fixture
def namespace():
    config.load_kube_config()
    return config.list_kube_config_contexts()[1]["context"]["namespace"]


def config_map(name, labels=None):
    return client.V1ConfigMap(metadata=client.V1ObjectMeta(name=name, labels=labels))


def test_labels_are_as_written(namespace):
    api = client.CoreV1Api()
    made = api.create_namespaced_config_map(namespace, config_map("web", LABELS))
    assert made.metadata.labels == LABELS
    assert api.replace_namespaced_config_map("web", namespace, made).metadata.labels == LABELS
    listed = api.list_namespaced_config_map(namespace, label_selector="app=web")
    assert [it.metadata.labels for it in listed.items] == [LABELS]
    events = watch.Watch().stream(api.list_namespaced_config_map, namespace, label_selector="app")
    assert next(events)["object"].metadata.labels == LABELS
    api.create_namespaced_config_map(namespace, config_map("bare"))
    assert api.read_namespaced_config_map("bare", namespace).metadata.labels is None


def test_a_service_account_has_only_its_own_rights(namespace):
    api, rbac = client.CoreV1Api(), client.RbacAuthorizationV1Api()
    metadata = {"name": "app"}
    api.create_namespaced_service_account(namespace, {"metadata": metadata})
    rules = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["create"]}]
    rbac.create_namespaced_role(namespace, {"metadata": metadata, "rules": rules})
    binding = {
        "metadata": metadata,
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "app"},
        "subjects": [{"kind": "ServiceAccount", "name": "app", "namespace": namespace}],
    }
    rbac.create_namespaced_role_binding(namespace, binding)
    granted = api.create_namespaced_service_account_token(
        "app", namespace, {"spec": {"audiences": []}}
    )
    settings = client.Configuration.get_default_copy()
    settings.refresh_api_key_hook = None
    settings.api_key = {"authorization": f"Bearer {granted.status.token}"}
    as_app = client.CoreV1Api(client.ApiClient(settings))
    with pytest.raises(client.ApiException) as refusal:
        as_app.list_namespaced_secret(namespace)
    assert refusal.value.status == 403
    assert f"system:serviceaccount:{namespace}:app" in refusal.value.body
    as_app.create_namespaced_config_map(namespace, config_map("by-app"))
