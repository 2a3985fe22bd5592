//! Reads CloudTrail's files as it delivers them: each is one object with a list of `Records`.

use std::fmt;
use std::path::Path;

use serde::Deserialize;
use serde::de::{
    DeserializeSeed, Deserializer, Error as _, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde_json::Value;

use super::claims::Request;
use super::{Logged, files};
use crate::Error;

/// Removing one thing can take several calls, such as for a role's policies or a bucket's objects.
const REMOVALS: [&str; 5] = ["Delete", "Detach", "Remove", "BatchDelete", "Abort"];
const MAX_NAMES_SHOWN: usize = 3;
/// Services whose calls follow from a request that has a record of its own. Any other, such as the
/// console or an MCP server, may only be passing on what a person or an agent wants.
const FOLLOWERS: &str = "acm apigateway application-autoscaling athena autoscaling backup \
    cloudcontrolapi cloudformation cloudfront codebuild codedeploy cognito-idp dynamodb ec2 ecr ecs \
    eks eks-nodegroup elasticache elasticfilesystem elasticloadbalancing es events firehose glue \
    kafka kinesis lambda logs rds redshift route53 s3 sagemaker scheduler secretsmanager \
    servicecatalog servicediscovery sns sqs ssm states";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    event_time: String,
    #[serde(default)]
    event_source: String,
    #[serde(default)]
    event_name: String,
    #[serde(default)]
    aws_region: String,
    #[serde(default)]
    recipient_account_id: String,
    #[serde(rename = "requestID")]
    request_id: Option<String>,
    #[serde(rename = "eventID", default)]
    event_id: String,
    user_identity: Option<Identity>,
    read_only: Option<bool>,
    error_code: Option<String>,
    #[serde(default)]
    request_parameters: Value,
    #[serde(default)]
    response_elements: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Identity {
    arn: Option<String>,
    invoked_by: Option<String>,
}

pub fn read(path: &Path, mut take: impl FnMut(&dyn Logged)) -> Result<(), Error> {
    let mut file = serde_json::Deserializer::from_reader(files::open(path)?);
    let read = file.deserialize_map(Records(&mut take)).and_then(|()| file.end());
    read.map_err(|error| Error::input(path, format!("this is not a CloudTrail file: {error}")))
}

struct Records<'a>(&'a mut dyn FnMut(&dyn Logged));

impl<'de> DeserializeSeed<'de> for Records<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, list: D) -> Result<(), D::Error> {
        list.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Records<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with a list of `Records`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let mut is_known = false;
        while let Some(name) = fields.next_key::<String>()? {
            // Digest files are delivered beside the logs, and have no records.
            is_known |= name == "Records" || name == "digestStartTime";
            match name.as_str() {
                "Records" => fields.next_value_seed(Records(&mut *self.0))?,
                _ => _ = fields.next_value::<IgnoredAny>()?,
            }
        }
        if is_known { Ok(()) } else { Err(A::Error::missing_field("Records")) }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut records: A) -> Result<(), A::Error> {
        while let Some(record) = records.next_element::<Record>()? {
            self.0(&record);
        }
        Ok(())
    }
}

/// Collects the values of the fields that name something.
fn names_in(value: &Value, field: &str, names: &mut Vec<String>) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(field, it)| names_in(it, field, names)),
        Value::Array(items) => items.iter().for_each(|it| names_in(it, field, names)),
        Value::String(text) => {
            let field = field.to_ascii_lowercase();
            if ["name", "id", "arn", "identifier"].iter().any(|end| field.ends_with(end)) {
                names.push(text.clone());
            } else if field.ends_with("url") {
                names.extend(text.rsplit('/').next().map(String::from));
            }
        }
        _ => {}
    }
}

impl Logged for Record {
    fn id(&self) -> &str {
        self.request_id.as_deref().filter(|id| !id.is_empty()).unwrap_or(&self.event_id)
    }

    fn time(&self) -> &str {
        &self.event_time
    }

    fn server(&self) -> Option<String> {
        Some(format!("{} {}", self.recipient_account_id, self.aws_region))
    }

    fn identities(&self) -> Vec<&str> {
        let is_follower = |invoker: &str| {
            let service =
                invoker.strip_suffix(".amazonaws.com").and_then(|it| it.rsplit('.').next());
            invoker == "AWS Internal" || FOLLOWERS.split(' ').any(|it| Some(it) == service)
        };
        let own = self
            .user_identity
            .iter()
            .filter(|it| !it.invoked_by.as_deref().is_some_and(is_follower));
        own.filter_map(|it| it.arn.as_deref()).collect()
    }

    fn is_final(&self) -> bool {
        true
    }

    fn is_change(&self) -> bool {
        let reads =
            || ["Get", "List", "Describe", "Head"].iter().any(|it| self.event_name.starts_with(it));
        let is_login = ["sts.amazonaws.com", "signin.amazonaws.com"].contains(&&*self.event_source);
        self.error_code.is_none() && !is_login && !self.read_only.unwrap_or_else(reads)
    }

    fn names(&self) -> Vec<String> {
        let mut names = Vec::new();
        [&self.request_parameters, &self.response_elements]
            .iter()
            .for_each(|it| names_in(it, "", &mut names));
        names
    }

    /// Lambda's events end in the date of its API.
    fn call(&self) -> &str {
        self.event_name.split_once("20").map_or(&self.event_name, |(name, _)| name)
    }

    fn is_about(&self, kind: &str) -> bool {
        let service = kind.split("::").nth(1).map(str::to_lowercase);
        let source = self.event_source.trim_end_matches(".amazonaws.com");
        service.is_some_and(|it| source == "cloudcontrolapi" || it.starts_with(source))
    }

    /// AWS makes each request's id, so nobody can borrow one.
    fn could_be(&self, request: &Request) -> bool {
        self.read_only != Some(true) && self.server().as_ref() == Some(&request.server)
    }

    fn goes_with(&self, request: &Request) -> bool {
        request.sent.operation.removes()
            && REMOVALS.iter().any(|it| self.event_name.starts_with(it))
    }

    fn writes_to(&self, table: &str) -> bool {
        let is_the_table = |name: &String| name == table || table.rsplit('/').next() == Some(name);
        self.event_source == "dynamodb.amazonaws.com"
            && self.event_name.contains("Item")
            && self.names().iter().any(is_the_table)
    }

    fn describe(&self) -> String {
        let (service, mut names) =
            (self.event_source.trim_end_matches(".amazonaws.com"), self.names());
        names.truncate(MAX_NAMES_SHOWN);
        format!("{service}:{} in {} {}", self.event_name, self.aws_region, names.join(", "))
            .trim_end()
            .into()
    }
}
