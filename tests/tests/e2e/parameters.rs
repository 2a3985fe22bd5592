//! List parameters, and `parameters_file`.

use quittance_lab::Sandbox;

use crate::world::*;

const TEMPLATE: &str = "
Parameters: {Version: {Type: String}, Zones: {Type: CommaDelimitedList, Default: none}}
Resources: {Queue: {Type: AWS::SQS::Queue}}
";

/// Deploys, and returns `Version`, `Zones` and the first tag as CloudFormation got them.
fn sent(sandbox: &Sandbox) -> [String; 3] {
    sandbox.quittance("run --keep").exits(0);
    let call =
        sandbox.proxy.applied().into_iter().find(|it| it.action == "CreateChangeSet").unwrap();
    [
        "Parameters.member.1.ParameterValue",
        "Parameters.member.2.ParameterValue",
        "Tags.member.1.Key",
    ]
    .map(|field| call.field(field).unwrap_or_default())
}

#[test]
fn a_list_is_joined_and_every_scalar_keeps_its_text() {
    let cases = [
        ("1.10", "1.10"),
        ("12e4567", "12e4567"),
        ("0x1F", "0x1F"),
        ("007", "007"),
        ("True", "True"),
        ("'1.10'", "1.10"),
        ("*pi", "3.10"),
        ("&v 2.50", "2.50"),
        ("123456789012345678901234567890", "123456789012345678901234567890"),
    ];
    each_at_once(cases, |(written, expected)| {
        let options =
            format!("parameters: {{Version: {written}, Zones: [é, 1.10, '${{{{ vars.pi }}}}']}}");
        let sandbox = with_stack("vars: {é: ü, pi: &pi 3.10}", &options, TEMPLATE);
        assert_eq!(sent(&sandbox)[..2], [expected, "é,1.10,3.10"]);
    });
}

#[test]
fn each_form_of_file_is_read_and_the_run_file_overrides_it() {
    let cli = r#"[{"ParameterKey": "Version", "ParameterValue": "1.10"}, {"ParameterKey": "Zones", "ParameterValue": "a,b", "UsePreviousValue": false}]"#;
    let cases = [
        (cli.to_owned(), "", ["1.10", "a,b", "quittance:run"]),
        (format!("\u{feff}{}\r\n", cli.replace(", ", ",\r\n\t")), "", ["1.10", "a,b", "quittance:run"]),
        (r#"["Version=a=${{ b }}", "Zones=a,b"]"#.into(), "", ["a=${{ b }}", "a,b", "quittance:run"]),
        (r#"{"Parameters": {"Version": 1.10, "Zones": ["a", "b"]}, "Tags": {"Team": "shop"}, "StackPolicy": {}}"#.into(), "", ["1.10", "a,b", "Team"]),
        (cli.into(), ", parameters: {Version: 2}", ["2", "a,b", "quittance:run"]),
    ];
    each_at_once(cases, |(file, more, expected)| {
        let sandbox = with_stack("", &format!("parameters_file: p.json{more}"), TEMPLATE);
        sandbox.write("p.json", &file);
        assert_eq!(sent(&sandbox), expected);
    });
}

#[test]
fn a_bad_file_is_refused_with_its_line() {
    let sandbox = with_stack("", "parameters_file: p.json", TEMPLATE);
    sandbox.quittance("plan --offline").exits(2).says("cannot read").says("p.json");
    let cases = [
        ("", "p.json:1: a parameters file holds one of these"),
        ("[]", "needs the parameter Version"),
        ("[\n\"Versoin=1\"]", "p.json:2: the template has no parameter `Versoin`; did you mean"),
        ("[\"Version=1\",\n\"Version=2\"]", "p.json:2: `Version` is given twice"),
        ("[\"Version\"]", "has no `=`"),
        (r#"[{"ParameterKey": "Version", "UsePreviousValue": true}]"#, "needs a `ParameterValue`"),
        (r#"{"Version": "1"}"#, "unknown key `Version`"),
        (r#"{"Parameters": {"Version": null}}"#, "a value is empty"),
        (r#"{"Tags": {"quittance:run": "x"}}"#, "the run's own mark"),
    ];
    for (file, cause) in cases {
        sandbox.write("p.json", file);
        sandbox.quittance("plan --offline").exits(2).says(cause);
    }
}

#[test]
fn a_command_can_produce_the_file() {
    let produce = r#"
  - {id: make, command: {run: 'echo [Version=made] > p.json', produces: [p.json]}}"#;
    let step = STACK.replace("yaml}", "yaml, parameters_file: p.json}");
    let sandbox = sandbox_with("aws: {kinds: ['AWS::SQS::Queue']}", &[produce, &step]);
    sandbox.write("stack.yaml", TEMPLATE);
    assert_eq!(sent(&sandbox)[0], "made");
}
