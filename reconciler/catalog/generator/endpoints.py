"""Each service's hosts, by botocore's rules, where they differ from its partition's usual form."""

from collections import Counter
from functools import cache
from itertools import product

from botocore.endpoint_provider import EndpointProvider
from botocore.exceptions import EndpointResolutionError
from sources import LOADER, Json, service

VARIANTS = {"": (False, False), "+fips": (True, False), "+dual": (False, True)}
VARIANTS["+fips+dual"] = (True, True)


@cache
def regions() -> dict[str, list[str]]:
    return {
        partition["id"]: [it for it in partition["regions"] if not it.endswith("-global")]
        for partition in LOADER.load_data("partitions")["partitions"]
    }


@cache
def partitions() -> Json:
    return {
        it["id"]: {
            "domain": it["outputs"]["dnsSuffix"],
            "dual_stack_domain": it["outputs"]["dualStackDnsSuffix"],
        }
        for it in LOADER.load_data("partitions")["partitions"]
    }


@cache
def fixed_parameters(name: str) -> Json:
    """What most calls give the rules, such as which of the service's planes to address."""
    model = service(name)
    each = [model.operation_model(it).static_context_parameters for it in model.operation_names]
    given = Counter(
        (it.name, it.value) for call in each for it in call if isinstance(it.value, str)
    )
    required = rule_set(name)["parameters"]
    return {key: it for (key, it), _ in given.most_common()[::-1] if required[key].get("required")}


@cache
def rule_set(name: str) -> Json:
    return LOADER.load_service_model(name, "endpoint-rule-set-1")


@cache
def rules(name: str) -> EndpointProvider:
    return EndpointProvider(rule_set(name), LOADER.load_data("partitions"))


def resolve(name: str, region: str, fips: bool, dual: bool) -> tuple[str, str]:
    """The URL and the region to sign for. Both are empty if the service has no such endpoint."""
    try:
        endpoint = rules(name).resolve_endpoint(
            Region=region, UseFIPS=fips, UseDualStack=dual, **fixed_parameters(name)
        )
    except EndpointResolutionError:
        return ("", "")
    schemes = endpoint.properties.get("authSchemes", [])
    signed_for = next((it["signingRegion"] for it in schemes if "signingRegion" in it), region)
    return (endpoint.url, signed_for)


def exceptions(name: str) -> Json:
    """By a partition or a region, with `+fips` and `+dual`, the URL and the region to sign for."""
    if not resolve(name, "us-east-1", fips=False, dual=False)[0]:
        raise ValueError(f"the rules of {name} give no endpoint")
    found = {}
    for (partition, domains), (variant, (fips, dual)) in product(
        partitions().items(), VARIANTS.items()
    ):
        # A region that does not exist yet gets the partition's own rule.
        unknown = regions()[partition][0].rsplit("-", 1)[0] + "-99"
        forms = {
            region: tuple(
                it.replace(region, "{region}") for it in resolve(name, region, fips, dual)
            )
            for region in [unknown, *regions()[partition]]
        }
        host = service(name).endpoint_prefix + ("-fips" if fips else "")
        domain = domains["dual_stack_domain" if dual else "domain"]
        common = Counter(forms.values()).most_common(1)[0][0]
        if common != (f"https://{host}.{{region}}.{domain}", "{region}"):
            found[partition + variant] = common
        for region in regions()[partition]:
            expected = tuple(it.replace("{region}", region) for it in common)
            if resolve(name, region, fips, dual) != expected:
                found[region + variant] = forms[region]
    return found
