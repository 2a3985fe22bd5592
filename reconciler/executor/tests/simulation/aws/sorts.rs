//! The AWS types that tools work with, each as its service and its row in the catalog have it.

use quittance_ledger::Address;
use quittance_planner::world::calls::{By, Sought};

use crate::world::{World, region};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sort {
    Table,
    Topic,
    Activity,
    Role,
    Policy,
    Vpc,
    Subnet,
    Instance,
    AccessControl,
    Layer,
    Application,
    Flow,
}

use Sort::*;

pub const THEMES: [&[Sort]; 6] = [
    &[Table, Activity],
    &[Topic, Activity],
    &[Role, Policy],
    &[Vpc, Subnet, Instance],
    &[AccessControl, Layer, Vpc],
    &[Application, Flow],
];

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Row {
    #[default]
    Right,
    /// Its read never finds anything.
    Blind,
    Failing,
}

impl Sort {
    pub fn of(address: &Address) -> Option<Self> {
        THEMES.into_iter().flatten().copied().find(|it| it.kind() == address.kind)
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Table => ("AWS::DynamoDB::Table", "dynamodb"),
            Topic => ("AWS::SNS::Topic", "sns"),
            Activity => ("AWS::StepFunctions::Activity", "states"),
            Role => ("AWS::IAM::Role", "iam"),
            Policy => ("AWS::IAM::ManagedPolicy", "iam"),
            Vpc => ("AWS::EC2::VPC", "ec2"),
            Subnet => ("AWS::EC2::Subnet", "ec2"),
            Instance => ("AWS::EC2::Instance", "ec2"),
            AccessControl => ("AWS::CloudFront::OriginAccessControl", "cloudfront"),
            Layer => ("AWS::Lambda::LayerVersion", "lambda"),
            Application => ("AWS::AppConfig::Application", "appconfig"),
            Flow => ("AWS::AppFlow::Flow", "appflow"),
        }
    }

    pub fn kind(self) -> &'static str {
        self.names().0
    }

    pub fn at(self, name: &str) -> Address {
        Address::new(self.kind(), &region(), name)
    }

    pub fn action(self, verb: &str) -> String {
        format!("{}:{verb}{self:?}", self.names().1)
    }

    pub fn is_named_by_the_server(self) -> bool {
        matches!(self, Vpc | Subnet | Instance | AccessControl | Layer | Application)
    }

    /// Says how to find what a creation under this name would collide with.
    pub fn same(self, name: &str) -> Option<Sought> {
        let keys = [("Name".into(), name.into())].into();
        match self {
            AccessControl => Some(Sought { address: self.at("name"), by: By::Lookup(keys) }),
            _ if self.is_named_by_the_server() => None,
            _ => Some(Sought::named(self.at(name))),
        }
    }

    pub fn succeeds_on_a_taken_name(self) -> bool {
        matches!(self, Topic | Activity | Flow)
    }

    pub fn takes_tags(self) -> bool {
        !matches!(self, AccessControl | Layer | Application)
    }

    pub fn is_dated(self) -> bool {
        matches!(self, Table | Activity | Role | Policy | Flow)
    }

    pub fn has_a_checked_row(self) -> bool {
        !matches!(self, Application | Flow)
    }

    pub fn holds_data(self) -> bool {
        matches!(self, Table | Instance) || !self.has_a_checked_row()
    }

    pub fn lies_in(self) -> Option<Self> {
        match self {
            Subnet => Some(Vpc),
            Instance => Some(Subnet),
            _ => None,
        }
    }
}

impl World {
    pub(super) fn row_of(&self, sort: Sort) -> Row {
        if sort.has_a_checked_row() { Row::Right } else { self.account.generated_rows }
    }

    pub(super) fn gets_marks(&self, sort: Sort) -> bool {
        sort.takes_tags() && !self.account.may_not_tag
    }
}
