//! Types without a reader whose service makes log groups for them, which no stack owns.

use quittance_ledger::Tie;

use crate::context::{Kind, Meaning};
use crate::world::{Relation, Relative};

/// `{}` stands for the physical id. A name that ends in a slash stands for all that start with it.
pub(crate) const GROUPS: [(&str, &str); 8] = [
    ("AWS::ApiGateway::RestApi", "API-Gateway-Execution-Logs_{}/"),
    ("AWS::AppSync::GraphQLApi", "/aws/appsync/apis/{}"),
    ("AWS::CodeBuild::Project", "/aws/codebuild/{}"),
    ("AWS::DocDB::DBCluster", "/aws/docdb/{}/"),
    ("AWS::ECS::Cluster", "/aws/ecs/containerinsights/{}/performance"),
    ("AWS::Neptune::DBCluster", "/aws/neptune/{}/"),
    ("AWS::RDS::DBCluster", "/aws/rds/cluster/{}/"),
    ("AWS::RDS::DBInstance", "/aws/rds/instance/{}/"),
];

/// Returns the name of the resource's log group, or the start of its groups' names.
pub fn group_of(kind: &str, physical_id: &str) -> Option<String> {
    let (_, pattern) = GROUPS.iter().find(|(it, _)| *it == kind)?;
    Some(pattern.replace("{}", physical_id.rsplit('/').next()?))
}

pub(crate) struct LogWriter;

impl Kind for LogWriter {
    fn meaning(&self, relative: &Relative) -> Meaning {
        match relative.relation {
            Relation::NamedAfter => Meaning::Own(Tie::Named),
            other => Meaning::by_default(other),
        }
    }

    /// Without a reader, a successor that has taken over the name can go unseen.
    fn namesakes_need_purge(&self) -> bool {
        true
    }
}
