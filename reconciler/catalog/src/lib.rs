//! The AWS types that Quittance knows, as rows, and the API models that the rows need. No I/O.
//!
//! All of it is read from `data/`, which `generator/generate.py` writes. A *checked* row is written
//! by hand in `checked/`, and round-tripped in the lab. A *generated* row is a guess from public
//! data, and must earn trust for each resource.

mod address;
mod expression;
pub mod model;
mod pattern;
pub mod requests;
mod row;
mod table;
mod traits;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{LazyLock, OnceLock};

pub use address::{Arn, Parts};
pub use expression::{Expression, Invalid, Scope, fill, is_true};
use model::{Endpoint, Operation, Partition, Service};
pub use row::{Call, Contents, Hook, Link, Relation, Relative, Row, Scan, Source};
use table::Table;
pub use traits::Traits;

static CHECKED: Table<Row> = Table::new(include_str!("../data/checked.json"));
static GENERATED: Table<Row> = Table::new(include_str!("../data/generated.json"));
static TRAITS: Table<Traits> = Table::new(include_str!("../data/traits.json"));
static CALLS: Table<Call> = Table::new(include_str!("../data/calls.json"));
static SERVICES: Table<Service> = Table::new(include_str!("../data/services.json"));
static OPERATIONS: Table<Operation> = Table::new(include_str!("../data/operations.json"));
static ENDPOINTS: Table<BTreeMap<String, Endpoint>> =
    Table::new(include_str!("../data/endpoints.json"));
static PARTITIONS: Table<Partition> = Table::new(include_str!("../data/partitions.json"));
static APIS: Table<Vec<requests::Api>> = Table::new(include_str!("../data/requests.json"));
static SUBSTITUTE: OnceLock<Row> = OnceLock::new();

pub fn checked(kind: &str) -> Option<&'static Row> {
    CHECKED.get(kind)
}

/// The checked row, or else the generated one.
pub fn row(kind: &str) -> Option<&'static Row> {
    SUBSTITUTE.get().filter(|it| it.kind == kind).or(checked(kind)).or_else(|| GENERATED.get(kind))
}

pub fn checked_rows() -> impl Iterator<Item = &'static Row> + Clone {
    CHECKED.mentioning("")
}

pub fn generated_rows() -> impl Iterator<Item = &'static Row> {
    GENERATED.mentioning("")
}

/// Each checked row that has ARNs of this form, with the name that it has for this one.
pub fn checked_rows_of(arn: &str) -> Vec<(&'static Row, String)> {
    checked_rows().filter_map(|row| Some((row, row.name_in_arn(arn)?))).collect()
}

pub fn generated_rows_of(arn: &str) -> Vec<&'static Row> {
    let Some(service) = Arn::parse(arn).map(|it| format!("\"{}:", it.service)) else {
        return Vec::new();
    };
    let rows = GENERATED.mentioning(&service).filter_map(|it| row(&it.kind));
    rows.filter(|row| row.has_arns_like(arn)).collect()
}

/// `None` for a type of which nothing is known but, at most, a generated row.
pub fn traits(kind: &str) -> Option<&'static Traits> {
    kind.starts_with("AWS::").then(|| TRAITS.get(kind))?
}

/// One of the calls in `calls.yaml`.
pub fn call(name: &str) -> &'static Call {
    CALLS.get(name).expect("the drivers only name calls of the catalog")
}

pub fn service(name: &str) -> &'static Service {
    SERVICES.get(name).expect("the generator keeps each call's service")
}

/// The name that a service has in settings such as `AWS_ENDPOINT_URL_EC2`, as far as it is known.
pub fn service_id(name: &str) -> &str {
    SERVICES.get(name).map_or(name, |it| &it.id)
}

/// Lists the calls that rows make of the services that are signed for as `signing_name`.
pub fn operations_of(signing_name: &str) -> impl Iterator<Item = &'static Operation> {
    let services = SERVICES.mentioning(signing_name);
    let services = services.filter(move |it| it.signing_name == signing_name);
    services.flat_map(|service| OPERATIONS.starting_with(format!("{}.", service.name)))
}

/// Lists the services that are signed for as `signing_name`, with all their operations.
pub fn apis(signing_name: &str) -> &'static [requests::Api] {
    APIS.get(signing_name).map_or(&[], Vec::as_slice)
}

pub fn all_apis() -> impl Iterator<Item = &'static requests::Api> {
    APIS.mentioning("").flatten()
}

/// Says whether the gateway knows an operation that creates the type.
pub fn can_track_creation_of(kind: &str) -> bool {
    static KINDS: LazyLock<BTreeSet<&str>> = LazyLock::new(|| {
        let creations = all_apis().flat_map(|it| it.operations.values()).flat_map(|it| &it.makes);
        creations.map(|it| it.kind.as_str()).collect()
    });
    KINDS.contains(kind)
}

/// Puts a row of the caller's in place of a generated one, so that tests can try a wrong row.
pub fn substitute_generated_row(row: Row) {
    assert!(checked(&row.kind).is_none(), "{} has a checked row", row.kind);
    SUBSTITUTE.get_or_init(|| row);
}
