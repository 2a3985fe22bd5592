//! A plain client of the lab's AWS that shares no code with the product.

use std::sync::LazyLock;

use bytes::Bytes;
use hyper::Response;
use reqwest::blocking::Client;
use serde_json::{Value, json};

use crate::proxy::Call;

static CLIENT: LazyLock<Client> =
    LazyLock::new(|| Client::builder().no_proxy().build().expect("TLS is available"));

/// One account and region. The emulator takes the access key for the account id.
#[derive(Clone)]
pub struct Aws {
    pub url: String,
    pub account: String,
    pub region: String,
}

/// The text of every element called `name`.
pub fn elements(xml: &str, name: &str) -> Vec<String> {
    let document = roxmltree::Document::parse(xml).unwrap_or_else(|error| panic!("{error}: {xml}"));
    document
        .descendants()
        .filter(|node| node.has_tag_name(name))
        .map(|node| node.text().unwrap_or_default().into())
        .collect()
}

impl Aws {
    pub fn in_region(&self, region: &str) -> Self {
        Self { region: region.into(), ..self.clone() }
    }

    pub fn request(
        &self,
        service: &str,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: impl Into<Vec<u8>>,
    ) -> (u16, String) {
        let scope = format!("{}/20260101/{}/{service}/aws4_request", self.account, self.region);
        let request =
            CLIENT.request(method.parse().expect("a method"), format!("{}{path}", self.url));
        let request = request.header(
            "authorization",
            format!("AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature=0"),
        );
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let response = request.body(body.into()).send().expect("the emulator answers");
        (response.status().as_u16(), response.text().unwrap_or_default())
    }

    /// Passes on a call that has come to the proxy.
    pub(crate) fn forward(&self, call: &Call) -> Option<Response<Bytes>> {
        let request =
            CLIENT.request(call.method.parse().ok()?, format!("{}{}", self.url, call.path));
        let reply = request.headers(call.passed_on()).body(call.body.clone()).send().ok()?;
        crate::proxy::head(reply.status(), reply.headers()).body(reply.bytes().ok()?).ok()
    }

    pub fn arn(&self, service: &str, resource: &str) -> String {
        format!("arn:aws:{service}:{}:{}:{resource}", self.region, self.account)
    }

    pub fn rest(&self, service: &str, method: &str, path: &str, body: &str) -> String {
        let (status, reply) = self.request(service, method, path, &[], body);
        assert!(status < 300, "{method} {path}: {status} {reply}");
        reply
    }

    /// A call to a service with the Query protocol, such as CloudFormation, IAM or EC2.
    pub fn query(&self, service: &str, action: &str, fields: &[(&str, &str)]) -> String {
        self.try_query(service, action, fields).unwrap_or_else(|reply| panic!("{action}: {reply}"))
    }

    pub fn try_query(
        &self,
        service: &str,
        action: &str,
        fields: &[(&str, &str)],
    ) -> Result<String, String> {
        let body = form_urlencoded::Serializer::new(String::new())
            .append_pair("Action", action)
            .extend_pairs(fields)
            .finish();
        let (status, reply) = self.request(
            service,
            "POST",
            "/",
            &[("content-type", "application/x-www-form-urlencoded")],
            body,
        );
        if status < 300 { Ok(reply) } else { Err(reply) }
    }

    pub fn try_json(&self, service: &str, action: &str, body: &Value) -> Result<Value, String> {
        let prefix = match service {
            "dynamodb" => "DynamoDB_20120810",
            "logs" => "Logs_20140328",
            "ssm" => "AmazonSSM",
            "sqs" => "AmazonSQS",
            "ecr" => "AmazonEC2ContainerRegistry_V20150921",
            "ecs" => "AmazonEC2ContainerServiceV20141113",
            "events" => "AWSEvents",
            "glue" => "AWSGlue",
            "kinesis" => "Kinesis_20131202",
            "kms" => "TrentService",
            "secretsmanager" => "secretsmanager",
            "servicediscovery" => "Route53AutoNaming_v20170314",
            "tagging" => "ResourceGroupsTaggingAPI_20170126",
            other => panic!("the lab has no JSON client for {other}"),
        };
        let headers = [
            ("x-amz-target", &*format!("{prefix}.{action}")),
            ("content-type", "application/x-amz-json-1.0"),
        ];
        match self.request(service, "POST", "/", &headers, body.to_string()) {
            (200, reply) => Ok(serde_json::from_str(&reply).unwrap_or_default()),
            (_, reply) => Err(reply),
        }
    }

    pub fn json(&self, service: &str, action: &str, body: &Value) -> Value {
        self.try_json(service, action, body).unwrap_or_else(|reply| panic!("{action}: {reply}"))
    }

    pub fn create_stack(&self, name: &str, template: &str, tags: &[(&str, &str)]) -> String {
        let keys: Vec<_> = (1..=tags.len())
            .map(|it| [format!("Tags.member.{it}.Key"), format!("Tags.member.{it}.Value")])
            .collect();
        let tags = keys
            .iter()
            .zip(tags)
            .flat_map(|([key, value], tag)| [(key.as_str(), tag.0), (value.as_str(), tag.1)]);
        let fields: Vec<_> =
            [("StackName", name), ("TemplateBody", template)].into_iter().chain(tags).collect();
        let arn =
            elements(&self.query("cloudformation", "CreateStack", &fields), "StackId").remove(0);
        crate::eventually("the stack is created", || {
            self.stack_status(name).is_some_and(|it| it.ends_with("_COMPLETE"))
        });
        arn
    }

    pub fn delete_stack(&self, name: &str) {
        self.query("cloudformation", "DeleteStack", &[("StackName", name)]);
        crate::eventually("the stack is deleted", || self.stack_status(name).is_none());
    }

    /// The name and status of each stack that is not deleted.
    pub fn stacks(&self) -> Vec<(String, String)> {
        let listed = self.query("cloudformation", "DescribeStacks", &[]);
        let stacks =
            elements(&listed, "StackName").into_iter().zip(elements(&listed, "StackStatus"));
        stacks.filter(|(_, status)| status != "DELETE_COMPLETE").collect()
    }

    pub fn stack_status(&self, name: &str) -> Option<String> {
        self.stacks().into_iter().find(|(it, _)| it == name).map(|(_, status)| status)
    }

    pub fn create_table(&self, name: &str) {
        let definitions = json!([{"AttributeName": "job_id", "AttributeType": "S"}]);
        let key = json!([{"AttributeName": "job_id", "KeyType": "HASH"}]);
        self.json("dynamodb", "CreateTable", &json!({"TableName": name, "BillingMode": "PAY_PER_REQUEST", "AttributeDefinitions": definitions, "KeySchema": key}));
    }

    pub fn log_groups(&self) -> Vec<String> {
        let (mut names, mut request) = (Vec::new(), json!({}));
        loop {
            let page = self.json("logs", "DescribeLogGroups", &request);
            let groups = page["logGroups"].as_array().into_iter().flatten();
            names.extend(groups.filter_map(|it| it["logGroupName"].as_str().map(String::from)));
            match page.get("nextToken").filter(|token| token.is_string()) {
                Some(token) => request["nextToken"] = token.clone(),
                None => return names,
            }
        }
    }

    /// `kind/name` of every stack, bucket, table, queue, log group, parameter and repository.
    pub fn contents(&self) -> Vec<String> {
        let listed = |service, action, list: &str, field: &str| {
            let reply = self.json(service, action, &json!({}));
            let name =
                |it: &Value| it.as_str().or(it[field].as_str()).unwrap_or_default().to_owned();
            reply[list].as_array().into_iter().flatten().map(name).collect::<Vec<_>>()
        };
        let queues = listed("sqs", "ListQueues", "QueueUrls", "")
            .iter()
            .filter_map(|url| url.rsplit('/').next().map(String::from))
            .collect();
        let kinds = [
            ("stack", self.stacks().into_iter().map(|(name, _)| name).collect()),
            ("bucket", elements(&self.rest("s3", "GET", "/", ""), "Name")),
            ("table", listed("dynamodb", "ListTables", "TableNames", "")),
            ("queue", queues),
            ("log-group", self.log_groups()),
            ("parameter", listed("ssm", "DescribeParameters", "Parameters", "Name")),
            ("repository", listed("ecr", "DescribeRepositories", "repositories", "repositoryName")),
        ];
        kinds
            .into_iter()
            .flat_map(|(kind, names)| names.into_iter().map(move |name| format!("{kind}/{name}")))
            .collect()
    }
}
