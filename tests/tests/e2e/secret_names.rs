//! A secret whose value happens to occur in a name changes nothing that is done or concluded.

use quittance_lab::Sandbox;

use crate::world::*;

const TEMPLATE: &str = "
Resources:
  OrdersArchive: {Type: AWS::S3::Bucket, DeletionPolicy: Retain, Properties: {BucketName: archive-NS}}
  OrdersQueue: {Type: AWS::SQS::Queue, Properties: {QueueName: incoming-orders}}
  OrdersLog: {Type: AWS::Logs::LogGroup, DeletionPolicy: Retain, Properties: {LogGroupName: /storefront/orders}}
";
const MANIFESTS: &str = "
{apiVersion: v1, kind: ConfigMap, metadata: {name: storefront-settings}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: storefront}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: web}]}}
";
const WORDS: [&str; 12] = [
    "OrdersArchive",
    "archive-NS",
    "incoming-orders",
    "/storefront/orders",
    "storefront-settings",
    "storefront-data",
    "AWS::Logs::LogGroup",
    "AWS::S3::Bucket",
    "Deployment.apps",
    "ConfigMap",
    "ACCOUNT",
    "us-east-1",
];

/// With `purge` the run is clean but for its kept bucket. Without it, the log group is residue.
fn scenario(purge: bool) -> Sandbox {
    let stack = format!(
        "\n  - {{id: data, stack: {{name: storefront-data, template: stack.yaml, keep: [OrdersArchive], purge: {purge}}}}}"
    );
    let user = "\n  - {id: use, check: {kubernetes: {kind: ConfigMap, name: storefront-settings}, assert: ['true']}}";
    let sandbox = sandbox_with("secrets: [WORD]", &[&stack, CONFIG, user]);
    sandbox.write("stack.yaml", TEMPLATE);
    let secret =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: '${{ secrets.WORD }}'}}";
    sandbox.write("config.yaml", &format!("# the shop{MANIFESTS}---\n{secret}"));
    sandbox
}

/// The exit code, the verdict, each change, each resource's end, and what is really left.
fn result_with(sandbox: &Sandbox, secret: &str) -> Vec<String> {
    sandbox.set("WORD", secret);
    let ran = sandbox.quittance("run --id r --json");
    let status = ran.json();
    // The garbage collector races us for a Deployment's offspring.
    let raced =
        |text: &str| ["pod", "replicaset"].iter().any(|it| text.to_lowercase().contains(it));
    let changes = sandbox.proxy.applied().into_iter().filter(|call| call.is_change());
    let changes = changes.map(|call| format!("{} {}", call.action, call.path));
    let resources = status["resources"].as_array().unwrap().iter();
    let ends = resources.map(|it| format!("{} {}", it["kind"], it["state"]));
    let mut result: Vec<_> = (changes.chain(ends).filter(|it| !raced(it)))
        .chain(sandbox.contents())
        .chain([format!("{:?} {}", ran.code, status["verdict"])])
        .map(|line| line.replace(&sandbox.name, "NS"))
        .collect();
    result.sort();
    result
}

#[test]
fn any_piece_of_a_name_kind_account_or_region_gives_the_same_requests_and_verdict() {
    let expected = [false, true].map(|purge| result_with(&scenario(purge), "unrelated-canary"));
    assert!(expected[0].contains(&"Some(3) \"residue\"".into()), "{expected:#?}");
    assert!(expected[1].contains(&"Some(0) \"clean\"".into()), "{expected:#?}");
    let cases = std::env::var("QUITTANCE_SEEDS").map_or(36, |count| count.parse().unwrap());
    each_at_once(0..cases, |seed: usize| {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let purge = random.bool();
        let sandbox = scenario(purge);
        let word = sandbox.fill(WORDS[seed % WORDS.len()]);
        // Each word is tried whole before its pieces are.
        let length = if seed < WORDS.len() { word.len() } else { random.usize(1..word.len()) };
        let piece = &word[random.usize(..=word.len() - length)..][..length];
        let result = result_with(&sandbox, piece);
        assert_eq!(result, expected[usize::from(purge)], "seed {seed}: the secret is {piece}");
    });
}

fn assert_not_recorded(sandbox: &Sandbox, text: &str) {
    sandbox.shell(&format!("grep -rl {text} .quittance")).exits(1);
}

#[test]
fn a_kept_bucket_stays_and_the_secret_in_its_id_is_not_recorded() {
    let sandbox = scenario(true);
    sandbox.set("WORD", "Orders");
    sandbox.quittance("run --id r --keep").exits(0).never_says("Orders");
    sandbox.quittance("teardown r").exits(0).says("kept by `keep`").never_says("Orders");
    assert_left(&sandbox, &["bucket/archive-NS"]);
    assert_not_recorded(&sandbox, "Orders");
}

#[test]
fn without_the_secret_in_a_name_nothing_is_guessed_and_the_remedy_is_named() {
    for loss in ["unset WORD", "export WORD=another-value"] {
        let sandbox = scenario(true);
        sandbox.set("WORD", "storefront");
        sandbox.quittance("run --id r --keep").exits(0).never_says("storefront");
        let before = sandbox.contents();
        let blind = sandbox.shell(&format!("{loss}; quittance teardown r")).exits(3);
        blind
            .says("that needs the secret WORD")
            .says("next: set the secret")
            .never_says("storefront");
        assert!(sandbox.contents().contains(&"deployments/storefront".into()), "{before:?}");
        sandbox.quittance("teardown r").exits(0).never_says("storefront");
        assert_left(&sandbox, &["bucket/archive-NS"]);
        assert_not_recorded(&sandbox, "storefront");
    }
}

#[test]
fn an_appsync_key_is_not_recorded_although_it_is_its_own_id() {
    let code = "sync, cf = c('appsync'), c('cloudformation')
api = sync.create_graphql_api(name='a', authenticationType='API_KEY')['graphqlApi']['apiId']
sync.create_api_key(apiId=api)
cf.create_stack(StackName='s', TemplateBody='Resources: {K: {Type: AWS::AppSync::ApiKey, Properties: {ApiId: %s}}}' % api)
cf.get_waiter('stack_create_complete').wait(StackName='s', WaiterConfig={'Delay': 1})
keys = [it['id'] for it in sync.list_api_keys(apiId=api)['apiKeys']]
open('keys', 'w').write(' '.join(keys))
sync.delete_api_key(apiId=api, id=keys[0])";
    let sandbox = crate::aws_gateway::with_boto3("", code);
    let ran = sandbox.quittance("run --id r").exits(0).to_string();
    let journal = std::fs::read(sandbox.path(".quittance/runs/r.journal")).unwrap();
    let (shown, keys) = (ran + &String::from_utf8_lossy(&journal), sandbox.read("keys"));
    assert!(shown.contains("AWS::AppSync::ApiKey") && keys.split(' ').count() == 2, "{keys}");
    assert!(keys.split(' ').all(|key| !shown.contains(key)), "{keys}: {shown}");
}
