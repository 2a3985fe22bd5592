//! Local paths in a template, which only a packaging tool can turn into something that deploys.

use std::path::Path;

use serde_json::Value;

use super::files::{Document, Mistake};
use super::parse_template;

/// The type and property of each path that `aws cloudformation package` and `sam package` upload.
const PACKAGED: [(&str, &str); 17] = [
    ("AWS::ApiGateway::RestApi", "BodyS3Location"),
    ("AWS::ApiGatewayV2::Api", "BodyS3Location"),
    ("AWS::AppSync::FunctionConfiguration", "CodeS3Location"),
    ("AWS::AppSync::GraphQLSchema", "DefinitionS3Location"),
    ("AWS::AppSync::Resolver", "CodeS3Location"),
    ("AWS::CloudFormation::Stack", "TemplateURL"),
    ("AWS::CloudFormation::StackSet", "TemplateURL"),
    ("AWS::ElasticBeanstalk::ApplicationVersion", "SourceBundle"),
    ("AWS::Lambda::Function", "Code"),
    ("AWS::Lambda::LayerVersion", "Content"),
    ("AWS::Serverless::Api", "DefinitionUri"),
    ("AWS::Serverless::Application", "Location"),
    ("AWS::Serverless::Function", "CodeUri"),
    ("AWS::Serverless::HttpApi", "DefinitionUri"),
    ("AWS::Serverless::LayerVersion", "ContentUri"),
    ("AWS::Serverless::StateMachine", "DefinitionUri"),
    ("AWS::StepFunctions::StateMachine", "DefinitionS3Location"),
];

pub(super) fn refuse_local_paths(template: &Document) -> Result<(), Mistake> {
    let parsed: Value = parse_template(&template.text).unwrap_or_default();
    let mut candidates = vec![("Globals", "CodeUri", &parsed["Globals"]["Function"]["CodeUri"])];
    for (id, resource) in parsed["Resources"].as_object().into_iter().flatten() {
        let packaged = PACKAGED.iter().filter(|(kind, _)| resource["Type"] == *kind);
        candidates
            .extend(packaged.map(|(_, key)| (id.as_str(), *key, &resource["Properties"][key])));
    }
    for (id, key, value) in candidates {
        let Some(path) = value.as_str() else { continue };
        let line = template.line_of(path, template.line_of(id, 1));
        if is_local(path, &template.path) && !is_function_argument(template, line, path) {
            return Err(template.mistake(line, format!(
                "`{key}` of {id} is the local path {path}, which CloudFormation cannot read; run `aws cloudformation package` or `sam package` in a command step, and name its output under `produces` and `template`"
            )));
        }
    }
    Ok(())
}

fn is_local(value: &str, template: &Path) -> bool {
    let remote = ["://", "${", "{{"].iter().any(|sign| value.contains(sign));
    !remote && (value.contains(['/', '.']) || template.with_file_name(value).exists())
}

/// Says whether `value` is the argument of a short function. The parser drops its tag, so
/// `!GetAtt A.B` would pass for a path.
fn is_function_argument(template: &Document, line: u64, value: &str) -> bool {
    let written = template.text.lines().nth(line as usize - 1).unwrap_or_default();
    written.split_once(value).is_none_or(|(before, _)| before.contains('!'))
}
