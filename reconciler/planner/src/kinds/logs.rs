//! Log groups, and the types whose services make log groups that no stack owns.

pub const LOG_GROUP: &str = "AWS::Logs::LogGroup";
pub const FUNCTION: &str = "AWS::Lambda::Function";

/// `{}` stands for the physical id. A name that ends in a slash stands for all that start with it.
pub(super) const GROUPS: [(&str, &str); 8] = [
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
