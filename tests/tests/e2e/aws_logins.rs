//! Whose credentials a tracked command's calls go out with, and that it never has them itself.

use base64::prelude::{BASE64_STANDARD, Engine};
use quittance_lab::proxy::Fault;
use quittance_lab::{Running, Sandbox, eventually, tool};
use serde_json::{Value, json};

use crate::aws_gateway::{boto3, with_boto3};
use crate::aws_tools::{PYTEST, running};
use crate::every_type::{assert_as_before, listing};
use crate::world::*;

const CLUSTER: &str = "ab12.gr7.us-east-1.eks.amazonaws.com";
const SECRET: &str = "the-real-secret-key";

/// Takes the endpoint away, and puts AWS's real hosts behind a proxy of the user's.
fn go_online(sandbox: &Sandbox) -> Running {
    let zones = ["", "us-east-1.", "ddb.us-east-1.", "s3.", "s3.us-east-1."]
        .map(|it| format!("DNS:*.{it}amazonaws.com"));
    let hosts = format!(
        "{},DNS:api.ecr.us-east-1.amazonaws.com,DNS:{CLUSTER},DNS:example.com",
        zones.join(",")
    );
    let request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    let root = format!(
        "{request} -subj /CN=root -addext keyUsage=keyCertSign -keyout root.key -out root.pem"
    );
    let leaf = format!(
        "{request} -subj /CN=aws -CA root.pem -CAkey root.key -addext basicConstraints=CA:FALSE -addext subjectAltName={hosts} -keyout internet.key -out internet.pem"
    );
    sandbox.shell(&format!("set -f; {root} && {leaf}")).exits(0);
    sandbox.set("AWS_SECRET_ACCESS_KEY", SECRET);
    let (python, proxy) = (tool("boto3").join("python"), &sandbox.proxy);
    let internet = sandbox.spawn_shell(&format!(
        "exec {} internet.py {} {}",
        python.display(),
        proxy.aws_url,
        proxy.cluster_url
    ));
    eventually("the proxy listens", || sandbox.path("port").exists());
    sandbox.unset("AWS_ENDPOINT_URL");
    sandbox.set(
        "HTTPS_PROXY",
        &format!("http://user:open%20sesame@127.0.0.1:{}", sandbox.read("port")),
    );
    sandbox.set("SSL_CERT_FILE", sandbox.path("root.pem").to_str().unwrap());
    internet
}

#[track_caller]
fn assert_all_signed(sandbox: &Sandbox) {
    let requests = sandbox.read("requests");
    assert_eq!(Vec::from_iter(requests.lines().filter(|it| !it.ends_with(" signed"))), [""; 0]);
}

#[test]
fn through_the_users_own_proxy_each_request_reaches_aws_with_a_true_signature() {
    let code = "import botocore.config
s3, key = c('s3'), 'a b//c+d=é%20?.txt'
s3.create_bucket(Bucket='odd-ACCOUNT')
s3.put_object(Bucket='odd-ACCOUNT', Key=key, Body=b'x' * 3_000_000, Metadata={'note': 'two  spaces'})
s3.put_object(Bucket='odd-ACCOUNT', Key='up/../down', Body=b'')
assert s3.list_objects_v2(Bucket='odd-ACCOUNT', Prefix='a b/')['KeyCount'] == 1
for signer in (s3, c('s3', config=botocore.config.Config(signature_version='s3v4'))):
    link = lambda call, seconds=60: signer.generate_presigned_url(call, {'Bucket': 'odd-ACCOUNT', 'Key': 'p q'}, seconds)
    curl = lambda *words: subprocess.run(['curl', '-sS', *words], stdout=subprocess.PIPE, text=True, check=True).stdout
    curl('-fT', 'stack.yaml', link('put_object'))
    assert curl(link('get_object')) == open('stack.yaml').read()
    soon = link('get_object', 1)
    time.sleep(2)
    assert 'Request has expired' in curl(soon)
assert curl('--cacert', 'root.pem', 'https://example.com') == 'welcome'";
    let sandbox = running(&format!("{PYTEST}\n{}", boto3(code)), &["boto3"]);
    let (before, _internet) = (listing(&sandbox), go_online(&sandbox));
    sandbox.quittance("run").exits(0);
    assert_all_signed(&sandbox);
    assert!(sandbox.read("requests").contains(&sandbox.fill("PUT odd-ACCOUNT.s3.amazonaws.com")));
    assert_as_before(&sandbox, &before);
}

#[test]
fn profiles_and_assumed_roles_work_and_the_command_has_no_real_key() {
    let code = "def queue(name, **login):
    session = boto3.Session(**login)
    session.client('sqs').create_queue(QueueName=name)
    return session
queue('default')
assert queue('deploy', profile_name='deploy').region_name == 'us-east-1'
role = c('sts').assume_role(RoleArn='arn:aws:iam::ACCOUNT:role/r', RoleSessionName='mine')['Credentials']
assert role['AccessKeyId'].startswith('QUITTANCE') and role['SecretAccessKey'].startswith('quittance') and role['SessionToken'] == 'quittance'
queue('assumed', aws_access_key_id=role['AccessKeyId'], aws_secret_access_key=role['SecretAccessKey'], aws_session_token=role['SessionToken'])
files = ''.join(open(os.environ[it]).read() for it in ('AWS_CONFIG_FILE', 'AWS_SHARED_CREDENTIALS_FILE'))
open('seen', 'w').write(files + str(os.environ))";
    let sandbox = running(&boto3(code), &[]);
    let _internet = go_online(&sandbox);
    ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].iter().for_each(|it| sandbox.unset(it));
    sandbox.write("home/.aws/credentials", &format!("[default] # mine\r\naws_access_key_id=ACCOUNT\r\nAWS_Secret_Access_Key = {SECRET}\r\n# was = {SECRET}\r\n"));
    sandbox.write("home/.aws/config", "[profile deploy]\nregion = us-east-1\nrole_arn = arn:aws:iam::ACCOUNT:role/deploy\nsource_profile = default\n");
    sandbox.quittance("run --id r").exits(0).says("3 proven absent");
    assert_all_signed(&sandbox);
    assert!(!sandbox.read("seen").contains(SECRET) && !sandbox.read("seen").contains("sesame"));
    let creations = sandbox.proxy.applied().into_iter().filter(|it| it.action == "CreateQueue");
    let is_the_users = Vec::from_iter(creations.map(|it| it.access_key() == sandbox.aws.account));
    assert_eq!(is_the_users, [true, false, false]);
    assert_clean(&sandbox, "r");
}

#[test]
fn a_write_to_another_account_is_refused_and_a_read_is_not() {
    let code = "other = boto3.Session(profile_name='other', region_name='us-east-1').client('sqs')
other.list_queues()
refused(lambda: other.create_queue(QueueName='q'), 'would write to the account 999999999999')
url = c('sqs').create_queue(QueueName='q')['QueueUrl']
refused(lambda: c('sqs').delete_queue(QueueUrl=url.replace('ACCOUNT', '999999999999')), 'would write to the account')";
    let sandbox = with_boto3("", code);
    sandbox.write(
        "home/.aws/credentials",
        "[other]\naws_access_key_id = 999999999999\naws_secret_access_key = x\n",
    );
    sandbox.quittance("run").exits(0);
    assert_eq!(sandbox.proxy.changes(), ["CreateQueue", "DeleteQueue"]);
}

#[test]
fn a_client_that_ignores_the_proxy_fails_and_the_failure_says_what_to_do() {
    let sandbox = running(
        &format!(
            "export HTTPS_PROXY=$THEIRS https_proxy=$THEIRS\n{}",
            boto3("c('sns').create_topic(Name='t')")
        ),
        &[],
    );
    let _internet = go_online(&sandbox);
    sandbox.set("THEIRS", &sandbox.environment()["HTTPS_PROXY"]);
    sandbox
        .quittance("run")
        .exits(1)
        .says("without the proxy in HTTPS_PROXY")
        .says("`track: [kubernetes]`");
    assert_eq!(sandbox.proxy.changes(), [""; 0]);

    let distrustful = running(&boto3("c('sns', verify='root.pem').list_topics()"), &[]);
    let _internet = go_online(&distrustful);
    distrustful.set("AWS_MAX_ATTEMPTS", "1");
    distrustful.quittance("run").exits(1).says("did not trust the gateway's certificate");
}

#[test]
fn credentials_are_renewed_and_a_run_whose_login_has_ended_stays_open() {
    let code = "c('sqs').create_queue(QueueName='a')
time.sleep(3)
c('sqs').create_queue(QueueName='b')
open('logged-out', 'w')
time.sleep(3)
c('sqs').create_queue(QueueName='c')";
    let sandbox = with_boto3("request_timeout: 2s", code);
    ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].iter().for_each(|it| sandbox.unset(it));
    let keys = r#"{"Version": 1, "AccessKeyId": "ACCOUNT", "SecretAccessKey": "s", "SessionToken": "%s", "Expiration": "%s"}"#;
    sandbox.write("login.sh", &format!("test ! -e logged-out && printf '{keys}' $(date +%s%N) $(date -u -d '+2 seconds' +%FT%TZ)"));
    sandbox.write("home/.aws/config", "[default]\ncredential_process = sh login.sh\n");
    let ran = sandbox.quittance("run --id r").exits(3).says("log in").says("quittance teardown r");
    let creations = sandbox.proxy.applied().into_iter().filter(|it| it.action == "CreateQueue");
    let tokens = Vec::from_iter(creations.map(|it| it.header("x-amz-security-token").to_owned()));
    assert!(tokens.len() == 2 && tokens[0] != tokens[1], "{tokens:?}\n{ran}");
    sandbox.shell("rm logged-out && quittance teardown r").exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn the_keys_of_one_attempt_are_of_no_use_to_the_next_and_its_proxy_has_gone() {
    let script = format!(
        "test -e first || {{ echo \"$HTTPS_PROXY $AWS_ACCESS_KEY_ID\" > first; exit 1; }}\n{}",
        boto3(
            "proxy, key = open('first').read().split()
assert subprocess.run(['curl', '-s', '--noproxy', '*', proxy]).returncode == 7
c('sqs', aws_access_key_id=key, aws_secret_access_key='x').list_queues()"
        )
    );
    let sandbox = sandbox(&[&command("app", &script, "retries: 1")]);
    sandbox.quittance("run").exits(0);
    let listed = sandbox.proxy.applied().into_iter().find(|it| it.action == "ListQueues").unwrap();
    assert!(listed.access_key().starts_with("QUITTANCE"));
}

fn with_eks(script: &str) -> (Sandbox, Running) {
    let sandbox = running(script, &["awscli"]);
    let internet = go_online(&sandbox);
    let authority = BASE64_STANDARD.encode(sandbox.read("root.pem"));
    let rewrite = Fault::rewrite(move |reply| {
        let mut reply: Value = serde_json::from_str(&reply).unwrap();
        if let Some(cluster) = reply.get_mut("cluster") {
            (cluster["endpoint"], cluster["status"]) =
                (json!(format!("https://{}", CLUSTER.replace("ab", "AB"))), json!("ACTIVE"));
            cluster["certificateAuthority"] = json!({"data": authority});
        }
        reply.to_string()
    });
    sandbox.proxy.on(|call| call.action == "GET eks", 0..i32::MAX, rewrite);
    (sandbox, internet)
}

#[test]
fn after_update_kubeconfig_a_command_reaches_eks_with_a_true_token() {
    const CREATE: &str = "aws eks create-cluster --name main --role-arn arn:aws:iam::ACCOUNT:role/r --resources-vpc-config '{}'";
    const LOG_IN: &str = "aws eks update-kubeconfig --name main";
    const WRITE: &str = "kubectl -n NS create configmap made";
    let cases = [(true, WRITE, 0), (false, "kubectl get namespace NS", 0), (false, WRITE, 3)];
    each_at_once(cases, |(is_its_own, work, code)| {
        let (sandbox, _internet) =
            with_eks(&format!("{}\n{LOG_IN}\n{work}", if is_its_own { CREATE } else { "" }));
        if !is_its_own {
            let cluster = json!({"name": "main", "roleArn": "r", "resourcesVpcConfig": {}});
            sandbox.aws.rest("eks", "POST", "/clusters", &cluster.to_string());
        }
        let ran = sandbox.quittance("run").exits(code).says("passed");
        assert_eq!(ran.stdout.contains("wrote to the EKS cluster main"), code == 3, "{ran}");
        assert!(sandbox.read("requests").contains(CLUSTER));
        assert_all_signed(&sandbox);
    });
}

#[test]
fn a_token_from_get_token_stands_for_the_users_own_login_at_the_runs_cluster() {
    let token = "$(aws eks get-token --cluster-name main --query status.token --output text)";
    let sandbox = running(&format!("kubectl --token {token} create configmap made"), &["awscli"]);
    sandbox.quittance("run --id r").exits(0).says("1 proven absent");
    assert!(
        sandbox.proxy.applied().iter().all(|it| !it.header("authorization").contains("k8s-aws"))
    );
    assert_clean(&sandbox, "r");
}
